test('saves', executable('test-saves', 'test_saves.c', dependencies: backends,
  build_by_default: false))
