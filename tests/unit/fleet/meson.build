# For tests/e2e/providers.py, which runs after this.
provider_call = executable('provider-call', 'provider_call.c', dependencies: fleet,
  build_by_default: false)
test('fleet-plan', executable('test-fleet-plan', 'test_plan.c',
  dependencies: fleet, build_by_default: false), timeout: 300,
  depends: provider_call)
