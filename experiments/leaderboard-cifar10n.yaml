# The leaderboard on real mistakes by crowd workers. It needs a table of CIFAR-10 images with CIFAR-10N's `random1` and
# `aggregate` labels, and their original ones as `clean`; `data.metadata` can bring those from a second table.
name: leaderboard-cifar10n
data: {source: cifar10n/labels.csv, label: clean}
noise: [{name: given, label: random1, column: random1}, {name: given, label: aggregate, column: aggregate}]
seeds: [12, 13]
networks: [frozen]
strategies:
  - robust
  - {name: robust, label: control, correction: none}
  - {name: erm, decision: balanced}
  - {name: cl-conf, decision: balanced, rate: estimated}
  - {name: fc, decision: balanced}
  - {name: mind, decision: balanced, threshold: estimated}
  - {name: co-teaching, decision: balanced, rate: estimated}
  - {name: mind-ct, decision: balanced, threshold: estimated}
  - {name: gce, decision: balanced}
  - {name: sce, decision: balanced}
  - {name: elr, decision: balanced}
  - {name: forward, decision: balanced}
  - {name: jocor, decision: balanced, rate: estimated}
  - {name: dividemix, decision: balanced}
  - {name: oracle, decision: balanced}
detectors: [estimator, knn, aum, loss-gmm, rarity]
training:
  epochs: 10
  batch_size: 128
  optimizer: adamw
  learning_rate: 0.003
  weight_decay: 0.05
  schedule: one-cycle
  validation: noisy
