# Real mistakes by crowd workers. It needs a table of CIFAR-10 images with CIFAR-10N's `random1` and `aggregate`
# labels, and their original ones as `clean`; `data.metadata` can bring those from a second table.
name: robust-cifar10n
data: {source: cifar10n/labels.csv, label: clean}
noise: [{name: given, label: random1, column: random1}, {name: given, label: aggregate, column: aggregate}]
seeds: [11]
strategies: [robust, {name: robust, label: control, correction: none}]
