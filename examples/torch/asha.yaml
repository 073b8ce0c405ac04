# In this folder: besom run asha.yaml
command: python train.py
minimize: val_loss
parameters:
  lr: log:1e-4..3e-1
  momentum: 0.0..0.95
  hidden: log:16..256
  batch-size: log:8..128
  epochs: 27
budget: {trials: 20}
stopping: asha
min_step: 3          # trials are compared after 3 and 9 epochs
checkpoints: true    # so one that is paused there can go on later
keep_checkpoints: 2
