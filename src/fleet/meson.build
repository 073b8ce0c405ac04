fleet_uses = [spec, net]
fleet_sources = [
  'provider.c',

  'supply.c',
]
fleet = declare_dependency(
  dependencies: fleet_uses,
  link_with: static_library('fleet', fleet_sources, dependencies: fleet_uses))
