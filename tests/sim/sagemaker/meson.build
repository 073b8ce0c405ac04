test('simulator-sagemaker', executable('test-sim-sagemaker', 'client.c', 'clock.c', 'fleet.c',
  'promises.c', 'service.c', 'test_sagemaker.c', 'tuner.c',
  dependencies: [core, search, backends], build_by_default: false), timeout: 900)
