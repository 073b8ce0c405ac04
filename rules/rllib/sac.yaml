# Soft Actor-Critic, which keeps the common defaults.
use: rllib/common
