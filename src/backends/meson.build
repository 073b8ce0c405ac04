backends_uses = [trial, keeper, metrics, libevent]
backends = declare_dependency(
  dependencies: backends_uses,
  link_with: static_library('backends',
    'backend.c', 'listing.c', 'output.c', 'saves.c',
    'local/feed.c', 'local/halter.c', 'local/local.c', 'local/pipes.c', 'local/program.c',
    'local/slot.c', 'local/wire.c',
    dependencies: backends_uses))
