# Is the combined score better cross-fitted than in-sample? And is MIND better on the loss mixture than on either?
name: dermamnist-scores
data: dermamnist
noise: [instance]
rates: [0.2, 0.4]
seeds: [21, 22, 23, 24, 25]
strategies:
  - {name: mind, label: mind on combined}
  - {name: mind, label: mind on cross-fitted, detector: {name: combined, cross_fit: true}}
  - {name: mind, label: mind on loss-gmm, detector: loss-gmm}
detectors: [loss-gmm, combined, {name: combined, label: cross-fitted, cross_fit: true}, rarity]
report:
  contrasts:
    - [mind on loss-gmm, mind on combined]
    - [mind on cross-fitted, mind on combined]
    - [cross-fitted, combined]
    - [combined, loss-gmm]
