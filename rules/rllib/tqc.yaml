# Truncated Quantile Critics, which keeps the common defaults.
use: rllib/common
