# In this folder: besom run digits.yaml
command: python train.py
minimize: val_loss
parameters:
  # The defaults are train.py's own. They run as trial 1, so there is a score to beat.
  lr: {range: log:1e-4..1e-1, default: 1e-3}
  alpha: {range: log:1e-6..1e-1, default: 1e-4}
  hidden: {range: log:16..256, default: 100}
  batch-size: {range: log:32..512, default: 200}
  activation: {choices: [relu, tanh, logistic], default: relu}
budget: {trials: 80, time: 1m}
