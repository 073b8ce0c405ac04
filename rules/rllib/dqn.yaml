# Deep Q-Networks, which keeps the common defaults.
use: rllib/common
