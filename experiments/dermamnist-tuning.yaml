# Does tuning help mind-ct? Give this to `lnrobust tune`, and compare the result with the defaults on other seeds.
name: dermamnist-tuning
data: dermamnist
noise: [instance]
rates: [0.2]
seeds: [31, 32, 33]
strategies: [mind-ct]
