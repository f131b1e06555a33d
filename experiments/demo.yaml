# A small study on scikit-learn's digits, which needs no download.
name: demo
data: digits
noise: [symmetric]
rates: [0, 0.4]
seeds: [1, 2]
strategies: [erm, cl-conf, fc, mind, co-teaching, mind-ct]
training: {epochs: 5, batch_size: 64}
