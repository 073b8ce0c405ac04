spec_uses = [base, yaml]
spec = declare_dependency(
  dependencies: spec_uses,
  link_with: static_library('spec',
    'command.c', 'document_read.c', 'document_write.c', 'keys.c', 'node.c', 'overlay.c', 'params.c',
    'placeholder.c', 'program.c', 'range.c', 'render.c', 'space.c', 'spec.c', 'value.c',
    dependencies: spec_uses))
