core_uses = [trial]
core = declare_dependency(
  dependencies: core_uses,
  link_with: static_library('core',
    'concurrency.c', 'core.c', 'run.c', 'trials.c',
    dependencies: core_uses))
