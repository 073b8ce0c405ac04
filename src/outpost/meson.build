outpost = declare_dependency(
  dependencies: runner,
  link_with: static_library('outpost', 'outpost.c',
    'sagemaker/line.c', 'sagemaker/look.c', 'sagemaker/mirror.c', 'sagemaker/start.c',
    'sagemaker/supervisor.c',
    dependencies: runner))
