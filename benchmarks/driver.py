"""How many cells a second one driver and its store can take, with workers that answer at once.

    python benchmarks/driver.py --cells 1000 [--tracking-uri URI]

The cells have DermaMNIST's shape: 7,007 training and 2,005 test rows of seven classes, six strategies, five detectors.
Making the noise, scoring and logging are real; only the predictions and suspicions are random.
"""

import argparse
import json
import tempfile
import time
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from measuring import write_images

from lnrobust.console import Messages
from lnrobust.runner.bench import set_up
from lnrobust.runner.jobs import Prepare, Prepared, Trained
from lnrobust.runner.launch import launch
from lnrobust.runner.pool import Workers
from lnrobust.study import load_study

STRATEGIES = ["erm", "cl-conf", "fc", "mind", "co-teaching", "mind-ct"]
CELLS_PER_SEED = 13 * len(STRATEGIES)


class AtOnce(Workers):
    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)

    def slots(self) -> range:
        return range(4)

    def run(self, slot: int, job: Any) -> Future[Any]:
        future: Future[Any] = Future()
        if isinstance(job, Prepare):
            scores = {key: self._rng.random(len(job.images)) for key in job.detectors}
            declared = dict.fromkeys(job.wanted_back, 0)
            future.set_result(Prepared(replace(job.evidence, declared=declared), {}, scores))
        else:
            probabilities = self._rng.dirichlet(np.ones(7), len(job.to_predict)).astype(np.float32)
            curves = {name: list(self._rng.random(7)) for name in ("train_loss", "val_loss", "val_balanced_accuracy")}
            future.set_result(Trained(probabilities, curves, 7, 1.0, "none", "fp32", {}, False))
        return future


def write_study(folder: Path, cells: int) -> Path:
    """It has at least so many cells, in whole settings."""
    write_images(folder / "data.npz", 10_015, 8, 3)
    study = {"name": "bench", "data": "data.npz", "strategies": STRATEGIES, "rates": [0, 0.1, 0.2, 0.3, 0.4]}
    study |= {"noise": ["symmetric", "asymmetric", "instance"], "seeds": list(range(-(-cells // CELLS_PER_SEED)))}
    if cells < CELLS_PER_SEED:
        study |= {"noise": ["symmetric"], "rates": [0.2], "seeds": list(range(-(-cells // len(STRATEGIES))))}
    (folder / "study.yaml").write_text(json.dumps(study))
    return folder / "study.yaml"


def fill(path: Path, store: str | Path) -> float:
    """Return the cells per second."""
    study = load_study(path)
    with set_up(study, None, [], store, AtOnce(), Messages(quiet=True)) as bench:
        bench.store.create(study.name)
        started = time.perf_counter()
        cells, runs = launch(study, bench, rerun=(), dry_run=False)
    assert len(cells) == sum(run.finished for run in runs)
    return len(cells) / (time.perf_counter() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cells", type=int, default=1000)
    parser.add_argument("--tracking-uri", help="a store with no study called `bench`; by default a temporary one")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        rate = fill(write_study(Path(name), arguments.cells), arguments.tracking_uri or Path(name, "mlruns"))
    print(f"{rate:.1f} cells a second")
