# Does MIND-CT's agreement term help? The paper never runs it without one.
name: dermamnist-agreement
data: dermamnist
noise: [instance]
rates: [0.2, 0.4]
seeds: [21, 22, 23, 24, 25]
strategies: [{name: mind-ct, agreement: {sweep: [0.1, 0]}}]
detectors: []
report:
  contrasts: [[mind-ct(agreement=0.1), mind-ct(agreement=0)]]
