# In this folder: besom run pbt.yaml
command: python train.py
minimize: val_loss
parameters:
  lr: log:1e-3..1e-1
  momentum: 0.0..0.95
  hidden: [64, 128]
  epochs: 30
budget: {trials: 8}  # the population
search: pbt
pbt:
  interval: 5        # epochs, as the script reports once in each
  fixed: [hidden]    # weights of one size cannot be loaded into another
keep_checkpoints: 1
