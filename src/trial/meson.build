trial_uses = [spec]
trial = declare_dependency(
  dependencies: trial_uses,
  link_with: static_library('trial',
    'log.c', 'record.c', 'standings.c',
    dependencies: trial_uses))
