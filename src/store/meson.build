store_uses = [trial, sqlite]
store = declare_dependency(
  dependencies: store_uses,
  link_with: static_library('store',
    'away.c', 'batch.c', 'claim.c', 'database.c', 'home.c', 'reader.c', 'results.c', 'writer.c',
    dependencies: store_uses))
