# Noise with no pattern, drawn once. A map sends each class to a uniform other one. A matrix flips each class at a
# rate between 0.1 and 0.4, to destinations from a Dirichlet(0.5).
name: robust-random-noise
data: dermamnist
noise:
  - name: asymmetric
    label: map 1
    map: {akiec: mel, bcc: bkl, bkl: df, df: vasc, mel: vasc, nv: vasc, vasc: bkl}
  - name: asymmetric
    label: map 2
    map: {akiec: df, bcc: akiec, bkl: nv, df: bcc, mel: bkl, nv: bkl, vasc: bcc}
  - name: matrix
    label: matrix 1
    matrix:
      - [0.66, 0.00, 0.03, 0.00, 0.16, 0.01, 0.14]
      - [0.00, 0.84, 0.11, 0.01, 0.01, 0.00, 0.03]
      - [0.00, 0.00, 0.62, 0.25, 0.01, 0.10, 0.02]
      - [0.04, 0.05, 0.05, 0.73, 0.10, 0.01, 0.02]
      - [0.02, 0.11, 0.16, 0.06, 0.61, 0.00, 0.04]
      - [0.00, 0.01, 0.06, 0.01, 0.05, 0.87, 0.00]
      - [0.02, 0.06, 0.00, 0.00, 0.00, 0.04, 0.88]
  - name: matrix
    label: matrix 2
    matrix:
      - [0.73, 0.00, 0.16, 0.04, 0.06, 0.00, 0.01]
      - [0.04, 0.64, 0.01, 0.07, 0.12, 0.12, 0.00]
      - [0.04, 0.05, 0.63, 0.01, 0.04, 0.01, 0.22]
      - [0.01, 0.01, 0.04, 0.84, 0.06, 0.04, 0.00]
      - [0.07, 0.01, 0.00, 0.00, 0.89, 0.01, 0.02]
      - [0.02, 0.07, 0.11, 0.02, 0.11, 0.62, 0.05]
      - [0.02, 0.11, 0.08, 0.01, 0.02, 0.00, 0.76]
rates: [0.3]
seeds: [12, 13, 14]
strategies: [robust, {name: robust, label: control, correction: none}]
