# In this folder: besom run cartpole.yaml
use: rllib/ppo
command: python train.py
maximize: episode_return_mean
parameters:
  lr: log:1e-5..1e-2
  gamma: 0.9..0.999
  num_epochs: 2..10
  # A trial takes one CPU, and one more for each runner. Points that do not fit are skipped.
  num_env_runners: 0..3
  train_batch_size_per_learner: 2000
  iterations: 8
budget: {trials: 8, time: 10m}
