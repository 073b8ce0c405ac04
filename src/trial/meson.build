trial_uses = [spec]
trial = declare_dependency(
  dependencies: trial_uses,
  link_with: static_library('trial',
    'course.c', 'files.c', 'layout.c', 'log.c', 'record.c', 'rerun.c', 'retention.c',
    'standings.c',
    dependencies: trial_uses))
