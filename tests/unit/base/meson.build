test('base', executable('test-base', 'test_base.c', dependencies: base, build_by_default: false))
test('errand', executable('test-errand', 'test_errand.c', dependencies: base,
  build_by_default: false))
test('dist', executable('test-dist', 'test_dist.c', dependencies: base, build_by_default: false))
