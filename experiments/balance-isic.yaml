# The one-sex protocol at its published size. Point --data at a table of ISIC images with the columns
# `benign_malignant` and `sex`, with the images under its folder.
name: balance-isic
data:
  source: metadata.csv
  label: benign_malignant
  classes: [benign, malignant]
  attributes: [sex]
  shares: [0.8, 0.1, 0.1]
  size: [180, 202]
noise:
  - name: subgroup
    group: {sex: female}
    swap: [benign, malignant]
    portion: {sweep: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]}
rates: [0, 0.1, 0.2, 0.3, 0.4]
networks: [two-block]
training:
  epochs: 25
  batch_size: 32
  learning_rate: 0.01
  weight_decay: 0
  augment: {horizontal_flip: true, vertical_flip: true, rotation: 180}
