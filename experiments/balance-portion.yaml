# Swapping the labels of a growing portion of one sex's images, on the data of balance-melanoma.yaml.
name: balance-portion
data:
  source: HAM10000_metadata.csv
  merge: {other: rest, melanoma: [mel]}
  balance_by: [class]
  attributes: [sex]
  size: 32
noise: [{name: subgroup, group: {sex: female}, swap: [melanoma, other], portion: {sweep: [0.1, 0.4, 0.7, 1]}}]
rates: [0, 0.1, 0.2, 0.3, 0.4]
seeds: [1, 2, 3, 4, 5]
networks: [two-block]
training: {epochs: 15, batch_size: 64, learning_rate: 1e-3, augment: {horizontal_flip: true, vertical_flip: true}}
