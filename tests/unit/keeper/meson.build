test('roll', executable('test-roll', 'test_roll.c', dependencies: keeper, build_by_default: false),
  timeout: 120)
