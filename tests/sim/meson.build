simulator = declare_dependency(
  include_directories: '.',
  dependencies: [core, search],
  link_with: static_library('simulator', 'outside.c', 'promises.c', 'training.c', 'world.c',
    dependencies: [core, search], build_by_default: false))
test('simulator', executable('test-sim', 'test_sim.c', dependencies: simulator,
  build_by_default: false), priority: 1, timeout: 900)
subdir('sagemaker')
