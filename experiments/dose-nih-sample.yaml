# Dose response on a sample of ChestX-ray14, split by patient. Point --data at the sample's Data_Entry_2017.csv.
name: dose-nih-sample
data: {source: Data_Entry_2017.csv, multi_label: abnormal, size: 56, colour: grey, shares: [0.6, 0.1, 0.3]}
noise: [{name: symmetric, exact: true}]
rates: [0, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32]
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
training: {epochs: 10, batch_size: 32, learning_rate: 5e-4, normalise: min-max, keep: lowest-loss}
