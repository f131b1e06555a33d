# The subgroup protocol at its published size: 13 corruptions × 21 reductions × 5 networks = 1,365 cells.
# Point --data at HAM10000_metadata.csv, with the images under its folder.
name: subgroup-ham10000
data:
  source: HAM10000_metadata.csv
  commonest: 4
  balance_by: [class, sex]
  fixed_test: {count: 50, by: [sex]}
  shares: [4, 1, 0]
  size: 128
  resampling: lanczos
  attributes: [sex]
noise: [{name: subgroup, group: {sex: male}, target: nv}]
rates: [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6]
reduction:
  group: {sex: male}
  shares: [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1]
networks: [{name: lenet-5, training: {learning_rate: 1e-3}}, alexnet, vgg-16, resnet-50, vit]
training:
  epochs: 100
  batch_size: 32
  learning_rate: 1e-4
  weight_decay: 0
  normalise: mvsr
  schedule: plateau
  plateau_patience: 3
  patience: 6
  keep: lowest-loss
report:
  endpoint: {noise: subgroup, rate: 0.35}
