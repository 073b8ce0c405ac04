foreach name : ['course', 'log', 'standings']
  test(name, executable('test-' + name, 'test_' + name + '.c', dependencies: trial,
    build_by_default: false))
endforeach
