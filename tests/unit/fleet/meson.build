test('fleet-plan', executable('test-fleet-plan', 'test_plan.c',
  dependencies: fleet, build_by_default: false), timeout: 300)
