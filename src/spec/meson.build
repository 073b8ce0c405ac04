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
  command: [embed, files('conventions/hooks/besom_tensorboard.py', 'conventions/hooks/besom_wandb.py',
    'conventions/hooks/sitecustomize.py')],
  capture: true)

spec_uses = [base, yaml]
spec = declare_dependency(
  dependencies: spec_uses,
  link_with: static_library('spec',
    'as_json.c', 'backend.c', 'cluster.c', 'cluster_keys.c', 'cluster_request.c', 'cluster_types.c',
    'command.c', 'conditions.c', 'density.c', 'distribution.c', 'document_read.c',
    'document_write.c', 'envvar.c', 'formula_eval.c', 'formula_parse.c', 'indentation.c', 'keys.c',
    'literal.c', 'needs.c', 'needs_read.c', 'node.c', 'overlay.c', 'params.c', 'placeholder.c',
    'points.c',
    'preload.c', 'program.c', 'range.c', 'render.c', 'rules.c', 'rules_check.c', 'sagemaker.c',
    'sbatch.c', 'schema.c', 'shell.c', 'space.c', 'spec.c', 'stopping.c', 'syntax.c', 'use.c',
    'value.c',
    'conventions/arguments.c', 'conventions/config.c', 'conventions/convention.c',
    'conventions/hooks.c', 'conventions/outline.c', 'conventions/recognise.c',
    'conventions/script_mode.c', 'conventions/sweep.c', 'conventions/sweep_parameters.c',
    hooks, shapes, shipped_rules,
    dependencies: spec_uses))
