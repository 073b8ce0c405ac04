spec_uses = [base, yaml]
spec = declare_dependency(
  dependencies: spec_uses,
  link_with: static_library('spec', 'space.c', dependencies: spec_uses))
