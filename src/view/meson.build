view = declare_dependency(
  dependencies: outpost,
  link_with: static_library('view', 'capacity_view.c', 'command_line.c', 'json_view.c', 'setup_view.c', 'shares.c',
    dependencies: outpost))
