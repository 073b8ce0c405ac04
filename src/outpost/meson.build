outpost = declare_dependency(
  dependencies: runner,
  link_with: static_library('outpost', 'outpost.c',
    'cluster/agent.c', 'cluster/cloud.c', 'cluster/down.c', 'cluster/machine.c', 'cluster/parcel.c',
    'cluster/runs.c', 'cluster/setup.c', 'cluster/site.c', 'cluster/ssh.c', 'cluster/standing.c',
    'cluster/tuner.c', 'cluster/up.c',
    'sagemaker/line.c', 'sagemaker/look.c', 'sagemaker/mirror.c', 'sagemaker/start.c',
    'sagemaker/supervisor.c',
    dependencies: runner))
