runner_uses = [core, search, store, backends, devices]
runner = declare_dependency(
  dependencies: runner_uses,
  link_with: static_library('runner',
    'clashes.c', 'ending.c', 'environment.c', 'runner.c',
    dependencies: runner_uses))
