keeper_uses = [base]
keeper = declare_dependency(
  dependencies: keeper_uses,
  link_with: static_library('keeper',
    'family.c', 'keeper.c', 'mark.c', 'process.c', 'roll.c',
    dependencies: keeper_uses))
