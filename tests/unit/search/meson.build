foreach name : ['cmaes', 'contract', 'gp', 'importance', 'pbt', 'stopper', 'stopping_auto', 'strategies', 'tpe']
  test('search-' + name, executable('test-search-' + name, 'test_' + name + '.c',
    dependencies: search, build_by_default: false), timeout: 120)
endforeach
