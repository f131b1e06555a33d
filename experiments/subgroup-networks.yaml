# Two short cells for each larger network. They show that each one runs; two epochs cannot rank them.
name: subgroup-networks
data:
  source: HAM10000_metadata.csv
  commonest: 4
  balance_by: [class, sex]
  fixed_test: {count: 50, by: [sex]}
  shares: [4, 1, 0]
  size: 64
  resampling: lanczos
  attributes: [sex]
noise: [{name: subgroup, group: {sex: male}, target: nv}]
rates: [0, 0.35]
seeds: [1]
networks: [alexnet, vgg-16, resnet-18, resnet-50, densenet-121, vit]
training: {epochs: 2, batch_size: 32, learning_rate: 1e-4, weight_decay: 0, normalise: mvsr, keep: lowest-loss}
