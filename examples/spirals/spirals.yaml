# In this folder: cc -O2 -o train train.c -lm && besom run spirals.yaml
command: ./train
minimize: val_loss
parameters:
  lr: {range: log:1e-4..1.0, default: 1e-3}
  momentum: {range: 0.0..0.95, default: 0.5}
  scale: {range: log:0.3..30.0, default: 1.0}
  hidden: {range: log:4..128, default: 16}
  epochs: 40
budget: {trials: 100}
reuse: true
stopping: asha
