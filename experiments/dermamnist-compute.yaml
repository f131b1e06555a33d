# Co-teaching trains two networks and keeps the better one. Is ERM as good with that compute, or with that choice?
name: dermamnist-compute
data: dermamnist
noise: [instance]
rates: [0.2, 0.4]
seeds: [21, 22, 23, 24, 25]
strategies:
  - erm
  - {name: erm, label: erm best of two, copies: 2, select: best}
  - {name: erm, label: erm 14 epochs, training: {epochs: 14}}
  - co-teaching
report:
  contrasts:
    - [co-teaching, erm best of two]
    - [co-teaching, erm 14 epochs]
    - [erm best of two, erm]
    - [erm 14 epochs, erm]
