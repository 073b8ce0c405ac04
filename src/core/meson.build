core_uses = [trial, devices, search]
core = declare_dependency(
  dependencies: core_uses,
  link_with: static_library('core',
    'appetite.c', 'attempts.c', 'core.c', 'disk.c', 'ledger.c', 'population.c', 'pruning.c',
    'queue.c', 'room.c', 'run.c', 'shortage.c', 'sizing.c', 'trials.c', 'waits.c', 'wishes.c',
    dependencies: core_uses))
