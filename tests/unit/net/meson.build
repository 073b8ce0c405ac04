test('http', executable('test-http', 'test_http.c',
  dependencies: [net, dependency('libevent_extra')], build_by_default: false))
