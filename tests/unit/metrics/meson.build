foreach name : ['lines', 'captures', 'bounds', 'events']
  test('metrics-' + name, executable('test-metrics-' + name, 'test_' + name + '.c', 'support.c',
    dependencies: metrics, build_by_default: false))
endforeach
