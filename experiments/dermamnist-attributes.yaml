# Do age, sex and site help the noise estimator? Give --set data.metadata=PATH for a table joined on `split,index`.
# Only the detectors are of interest, so the one strategy trains for a single epoch.
name: dermamnist-attributes
data: {source: dermamnist, metadata: dermamnist-metadata.csv, attributes: [age, sex, localization]}
noise: [symmetric, instance, {name: subgroup, group: {sex: male}, target: nv}]
rates: [0.2, 0.4]
seeds: [21, 22, 23, 24, 25]
strategies: [{name: erm, training: {epochs: 1}}]
detectors:
  - covariates
  - {name: covariates, label: covariates + attributes, attributes: true}
  - combined
  - {name: combined, label: combined + attributes, attributes: true}
  - loss-gmm
  - rarity
report:
  contrasts: [[covariates + attributes, covariates], [combined + attributes, combined]]
