test('log', executable('test-log', 'test_log.c', dependencies: trial, build_by_default: false))
