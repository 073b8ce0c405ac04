# Behavior Cloning, which keeps the common defaults.
use: rllib/common
