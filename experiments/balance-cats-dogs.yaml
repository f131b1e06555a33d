# The mislabelling-balance protocol at its published size. Point --data at a folder with one sub-folder per class.
# For PH2, use a folder with its melanomas in one sub-folder and all its nevi in another.
name: balance-cats-dogs
data: {source: cats-dogs, size: [180, 202], colour: rgb}
noise: [{name: balance, balance: {sweep: [-1, -0.5, 0, 0.5, 1]}}]
rates: [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5]
networks: [two-block]
training:
  epochs: 25
  batch_size: 32
  learning_rate: 0.01
  weight_decay: 0
  augment: {horizontal_flip: true, zoom: 0.2}
