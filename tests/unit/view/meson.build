test('shares', executable('test-shares', 'test_shares.c', dependencies: view,
  build_by_default: false))
