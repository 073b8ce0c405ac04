# Importance Weighted Actor-Learner Architecture.
use: rllib/common
let:
  num_env_runners: 2
  num_learners: 1
  num_gpus: 1
