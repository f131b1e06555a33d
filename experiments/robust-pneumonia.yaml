# Does the correction cost anything on another kind of image?
name: robust-pneumonia
data: pneumoniamnist
rates: [0.2]
seeds: [11, 12, 13]
strategies: [robust, {name: robust, label: control, correction: none}]
