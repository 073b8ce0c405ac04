# Proximal Policy Optimization.
use: rllib/common
let:
  num_env_runners: 2
