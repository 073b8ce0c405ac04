# Implicit Q-Learning, which keeps the common defaults.
use: rllib/common
