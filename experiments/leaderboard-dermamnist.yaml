# All strategies under one modern recipe, on a split that keeps each lesion on one side. No strategy is told the rate
# or sees a clean label. The metadata table joins `split` and `index` to HAM10000's `lesion_id`.
name: leaderboard-dermamnist
data: {source: dermamnist, metadata: dermamnist-metadata.csv, split: none}
noise: [symmetric, asymmetric, instance]
rates: [0.2, 0.4]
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
