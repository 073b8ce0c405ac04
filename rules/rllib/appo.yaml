# Asynchronous Proximal Policy Optimization.
use: rllib/common
let:
  num_env_runners: 2
  num_learners: 1
