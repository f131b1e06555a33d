# Dose response on PneumoniaMNIST, with the compact network.
name: dose-pneumonia
data: pneumoniamnist
noise: [{name: symmetric, exact: true}]
rates: [0, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32]
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
training: {epochs: 10, normalise: min-max, keep: lowest-loss}
