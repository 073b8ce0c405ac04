executable('core-step', 'core_step.c', dependencies: core, build_by_default: false)
