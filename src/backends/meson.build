backends_uses = [trial, keeper, metrics, libevent]
backends = declare_dependency(
  dependencies: backends_uses,
  link_with: static_library('backends',
    'backend.c', 'output.c', 'local/local.c', 'local/slot.c', 'local/wire.c',
    dependencies: backends_uses))
