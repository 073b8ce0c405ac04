boot_scripts = custom_target('boot-scripts',
  output: 'boot_scripts.c',
  command: [embed, files('boot/login.sh', 'boot/node.sh', 'boot/worker.sh')],
  capture: true)
fleet_uses = [trial, net, pack, dependency('libevent_extra')]
fleet_sources = [
  'boot.c', 'boot_files.c', boot_scripts,
  'ec2/configs.c', 'ec2/group.c', 'ec2/job.c', 'ec2/machines.c', 'ec2/provider.c',
  'ec2/request.c', 'ec2/role.c', 'ec2/subnets.c', 'ec2/survey.c',
  'exposure.c',
  'plan.c', 'plan/bulk.c', 'plan/exact.c', 'plan/greedy.c', 'plan/packing.c', 'plan/repack.c',
  'plan/space.c',
  'provider.c',

  'head.c', 'supply.c',
  'scaler/decide.c', 'scaler/nodes.c', 'scaler/orders.c', 'scaler/returns.c', 'scaler/scaler.c',
  'scaler/service.c', 'scaler/status.c', 'scaler/workers.c',

  'gce/firewall.c', 'gce/provider.c', 'gce/request.c', 'gce/rules.c', 'gce/survey.c', 'gce/task.c',
]
fleet = declare_dependency(
  dependencies: fleet_uses,
  link_with: static_library('fleet', fleet_sources, dependencies: fleet_uses))
