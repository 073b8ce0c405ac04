runner_uses = [core, search, store, backends, devices, lessons, control]
runner = declare_dependency(
  dependencies: runner_uses,
  link_with: static_library('runner',
    'capacity.c', 'clashes.c', 'ending.c', 'environment.c', 'hearing.c', 'janitor.c', 'launcher.c',
    'recovery.c', 'requests.c', 'restore.c', 'result.c', 'runner.c', 'sideline.c', 'submitter.c',
    'suggester.c', 'surveys.c', 'wishes.c', 'workers.c',
    dependencies: runner_uses))
