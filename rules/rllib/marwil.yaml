# Monotonic Advantage Re-Weighted Imitation Learning, which keeps the common defaults.
use: rllib/common
