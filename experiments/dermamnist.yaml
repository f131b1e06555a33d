# The published six-strategy comparison: (3 noise models × 4 rates + clean) × 3 seeds × 6 strategies = 234 cells.
name: dermamnist
data: dermamnist
noise: [symmetric, asymmetric, instance]
rates: [0, 0.1, 0.2, 0.3, 0.4]
seeds: [11, 12, 13]
networks: [compact]
strategies: [erm, cl-conf, fc, mind, co-teaching, {name: mind-ct, agreement: 0.1}]
training: {epochs: 7, batch_size: 256, precision: auto}
report:
  endpoint: {noise: instance, rate: 0.2}
  contrasts: [[mind-ct, mind], [mind, fc], [co-teaching, cl-conf], [mind-ct, co-teaching]]
