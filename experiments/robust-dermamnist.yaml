# `robust` and its fair control on the six-strategy study's 39 settings.
name: robust-dermamnist
data: dermamnist
noise: [symmetric, asymmetric, instance]
rates: [0, 0.1, 0.2, 0.3, 0.4]
seeds: [12, 13, 14]
strategies: [robust, {name: robust, label: control, correction: none}]
detectors: [estimator, knn, rarity]
