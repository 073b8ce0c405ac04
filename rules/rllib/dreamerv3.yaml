# DreamerV3, which keeps the common defaults.
use: rllib/common
