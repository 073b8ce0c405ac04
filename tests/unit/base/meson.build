test('base', executable('test-base', 'test_base.c', dependencies: base, build_by_default: false))
