# Mislabelling balance on HAM10000: melanoma against as many other lesions, so that chance accuracy is a half.
name: balance-melanoma
data:
  source: HAM10000_metadata.csv
  merge: {other: rest, melanoma: [mel]}
  balance_by: [class]
  attributes: [sex]
  size: 32
noise: [{name: balance, balance: {sweep: [-1, -0.5, 0, 0.5, 1]}}]
rates: [0, 0.1, 0.25, 0.4, 0.5]
seeds: [1, 2, 3, 4, 5]
networks: [two-block]
training: {epochs: 15, batch_size: 64, learning_rate: 1e-3, augment: {horizontal_flip: true, vertical_flip: true}}
