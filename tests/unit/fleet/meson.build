# For tests/e2e/test_boot.py, which runs after these.
boot_parts = executable('boot-parts', 'boot_parts.c', dependencies: fleet, build_by_default: false)
# For tests/e2e/providers.py, which runs after this.
provider_call = executable('provider-call', 'provider_call.c', dependencies: fleet,
  build_by_default: false)
test('fleet-plan', executable('test-fleet-plan', 'test_plan.c',
  dependencies: fleet, build_by_default: false), depends: [boot_parts, provider_call],
  timeout: 300)
