fleet_uses = [spec, net]
fleet_sources = [
  'ec2/configs.c', 'ec2/group.c', 'ec2/job.c', 'ec2/machines.c', 'ec2/provider.c',
  'ec2/request.c', 'ec2/role.c', 'ec2/subnets.c', 'ec2/survey.c',
  'exposure.c',
  'plan.c', 'plan/exact.c', 'plan/greedy.c', 'plan/packing.c', 'plan/repack.c', 'plan/space.c',
  'provider.c',

  'supply.c',
]
fleet = declare_dependency(
  dependencies: fleet_uses,
  link_with: static_library('fleet', fleet_sources, dependencies: fleet_uses))
