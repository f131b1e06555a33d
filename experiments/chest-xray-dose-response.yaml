# The chest X-ray dose-response protocol at its published size: 7 cells, each hours long on a GPU.
# Point --data at NIH's Data_Entry_2017.csv or CheXpert's train.csv, with the images under its folder.
name: chest-xray-dose-response
data:
  source: Data_Entry_2017.csv
  multi_label: abnormal
  per_class: {normal: 7103, abnormal: 8680}
  size: 1024
  colour: grey
noise: [{name: symmetric, exact: true}]
rates: [0, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32]
networks: [densenet-121]
training: {epochs: 20, batch_size: 4, learning_rate: 1e-4, weight_decay: 0, normalise: min-max, keep: lowest-loss}
