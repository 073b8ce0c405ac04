shipped_rules = custom_target('shipped-rules',
  output: 'shipped_rules.c',
  command: [find_program('sh'), files('embed_rules.sh'), rule_files],
  capture: true)

shapes = custom_target('shapes',
  input: 'shapes.yaml',
  output: 'shapes.c',
  command: [embed, '@INPUT@'],
  capture: true)

hooks = custom_target('hooks',
  output: 'hook_programs.c',
  command: [embed, files('hooks/besom_tensorboard.py', 'hooks/besom_wandb.py', 'hooks/sitecustomize.py')],
  capture: true)

spec_uses = [base, yaml]
spec = declare_dependency(
  dependencies: spec_uses,
  link_with: static_library('spec',
    'as_json.c', 'cluster.c', 'cluster_keys.c', 'cluster_request.c', 'cluster_types.c', 'indentation.c',
    'arguments.c', 'config.c', 'convention.c', 'outline.c', 'recognise.c', 'script_mode.c',
    'backend.c', 'command.c', 'conditions.c', 'document_read.c', 'document_write.c', 'formula_eval.c',
    'formula_parse.c', 'keys.c', 'needs.c', 'needs_read.c', 'node.c', 'overlay.c', 'params.c',
    'placeholder.c', 'points.c', 'program.c', 'range.c', 'render.c', 'rules.c', 'rules_check.c', 'space.c',
    'sagemaker.c', 'sbatch.c', 'spec.c', 'stopping.c', 'use.c', 'value.c', shipped_rules,
    'density.c', 'distribution.c', 'hooks.c', 'literal.c', 'sweep.c', 'sweep_parameters.c', hooks,
    'schema.c', shapes,
    'preload.c',
    dependencies: spec_uses))
