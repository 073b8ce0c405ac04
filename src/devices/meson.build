devices_uses = [base]
devices = declare_dependency(
  dependencies: devices_uses,
  link_with: static_library('devices',
    'cgroup.c', 'cpus.c',
    dependencies: devices_uses))
