# Run this with `lnrobust run FILE`. The grid is the product of its lists, and `lnrobust list` shows what they can name.
name: NAME

data:
  source: SOURCE  # an image folder, a table, an .npz, a MedMNIST name or digits
  # label: diagnosis       # a table's column of labels
  # unit: patient          # its images stay on one side of every split
  # attributes: [sex, age] # report scores by these groups
  # size: 64               # in pixels

# Wrong labels to inject into the training split. Rate 0 trains on the labels as they are.
noise: [symmetric]  # or asymmetric, instance, subgroup …
rates: [0, 0.3]
seeds: [1, 2]

networks: [compact]  # or frozen, resnet-18, any timm model …
# An entry can set options, as in {name: gce, q: 0.5}. `robust`, which we recommend, downloads pretrained weights once.
strategies: [erm, gce, co-teaching]

training:
  epochs: 10  # a few hundred images need more
  batch_size: 32
  learning_rate: 0.002

# What `lnrobust tune FILE` searches, besides the options that the strategies declare.
# tune:
#   trials: 20
#   search:
#     training: {learning_rate: {low: 0.0001, high: 0.01, log: true}}
