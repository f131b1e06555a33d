"""Each strategy's time per training step, beside the step's arithmetic: `python benchmarks/steps.py`.

It trains the compact network on one core, in batches of 256 colour images of 28 px. The arithmetic is that of the plain
layers' forward and backward passes. Times are a cell's own, so they include one short validation per epoch.
"""

import os
import tempfile
import timeit
from contextlib import chdir

import numpy as np
import pandas as pd
import torch
from torch.utils.flop_counter import FlopCounterMode

import lnrobust
from lnrobust.networks import NETWORKS
from lnrobust.strategies import STRATEGIES

BATCH, BATCHES, EPOCHS = 256, 10, 4
# At so low a rate, the strategies that drop rows still take about as many steps.
STUDY = {"name": "steps", "data": "made-up", "rates": [0.002], "detectors": [], "training": {"epochs": EPOCHS}}
ENTRIES = {name: {"name": name} for name in STRATEGIES.built_in if name != "robust"}
ENTRIES["forward"]["transition"] = "anchors"


def gigaflops_per_step() -> float:
    network = NETWORKS.resolve("compact").build().build((28, 28, 3), 7).eval()
    with FlopCounterMode(display=False) as counter:
        network(torch.rand(BATCH, 3, 28, 28)).sum().backward()
    return counter.get_total_flops() / 1e9


def peak(dtype: torch.dtype) -> float:
    """One core's GFLOP/s in a large convolution."""
    images = torch.rand(16, 256, 28, 28, dtype=dtype).to(memory_format=torch.channels_last)
    layer = torch.nn.Conv2d(256, 256, 3, padding=1, dtype=dtype).requires_grad_(False)
    return 2 * images.numel() * 256 * 9 / 1e9 / min(timeit.repeat(lambda: layer(images), number=1, repeat=8))


def steps() -> pd.DataFrame:
    rng, arrays = np.random.default_rng(0), {}
    for split, count in {"train": BATCH * BATCHES, "val": 14, "test": 14}.items():
        arrays[f"{split}_images"] = rng.integers(256, size=(count, 28, 28, 3), dtype=np.uint8)
        arrays[f"{split}_labels"] = np.arange(count) % 7
    cells = lnrobust.run(STUDY | {"strategies": list(ENTRIES.values())}, data=arrays, workers=1, quiet=True)
    networks = np.array([STRATEGIES.resolve(entry).build().copies for entry in ENTRIES.values()])
    table = pd.DataFrame({"ms": 1000 * cells["seconds"].to_numpy() / (BATCHES * EPOCHS)}, list(ENTRIES))
    table["GFLOP"] = networks * gigaflops_per_step()
    return table.assign(**{"GFLOP/s": 1000 * table["GFLOP"] / table["ms"]})


if __name__ == "__main__":
    torch.set_num_threads(1)
    os.environ |= {"LNROBUST_CACHE": "cache", "MLFLOW_TRACKING_URI": ""}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        print(steps().round(1).to_string())
    print(f"Peak GFLOP/s: {peak(torch.bfloat16):.0f} in bf16, {peak(torch.float32):.0f} in fp32")
