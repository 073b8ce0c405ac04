executable('core-step', 'core_step.c', dependencies: core, build_by_default: false)
shared_module('searchers', 'search/searchers.c', dependencies: search, build_by_default: false,
  link_args: ['-Wl,--undefined=searcher_new', '-Wl,--undefined=stopper_new'])
executable('fleet-plan', 'fleet_plan.c', dependencies: fleet, build_by_default: false)
