devices_uses = [base, keeper, cc.find_library('dl', required: false)]
devices = declare_dependency(
  dependencies: devices_uses,
  link_with: static_library('devices',
    'cgroup.c', 'cpus.c', 'devices.c', 'driver.c', 'gpus.c', 'judge.c', 'lock.c', 'memory.c',
    'procfs.c', 'roster.c', 'selection.c',
    dependencies: devices_uses))
