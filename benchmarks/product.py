"""Time every job, through the command line and the Python API, on made-up inputs. Each part prints its table.

    python benchmarks/product.py images     # run, a rerun, tune, predict and audit, by the images' kind
    python benchmarks/product.py many       # the same on ten times the images, and ten times again
    python benchmarks/product.py cells      # status, a rerun and report, by the number of cells

A command is a whole process. The API's time is that of the call in a process which has made such a call before, so it
leaves out the imports. Both start from an empty store and cache.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

import driver
import pandas as pd
from measuring import measure, write_images

import lnrobust

STUDY = "{name: bench, data: data.npz, rates: [0.2], strategies: [erm, gce], training: {epochs: 1}, save_models: true}"
# An encoder's time is linear in the images, and would hide everything else.
SMALL_ENCODER = {"training.encoder": "resnet18.a1_in1k", "training.encoder_size": 32}

Job = tuple[str, str, Callable[[], object]]  # its name, its command, and its call


def jobs_on_images() -> Iterator[Job]:
    Path("study.yaml").write_text(STUDY)
    for name in ("run", "rerun"):
        yield name, "run study.yaml", lambda: (lnrobust.run("study.yaml", quiet=True), lnrobust.report("bench"))
    yield "tune", "tune study.yaml --trials 2", lambda: lnrobust.tune("study.yaml", trials=2, quiet=True)
    run_id = lnrobust.status("bench")["run_id"][0]
    yield "predict", f"predict {run_id} data.npz", lambda: lnrobust.predict(run_id, "data.npz", quiet=True)
    command = "audit data.npz --split all " + " ".join(f"--set {key}={value}" for key, value in SMALL_ENCODER.items())
    yield "audit", command, lambda: lnrobust.audit("data.npz", split="all", overrides=SMALL_ENCODER, quiet=True)


def jobs_on_cells(count: int) -> Iterator[Job]:
    yield "--help", "--help", lambda: None
    yield "status", "status bench", lambda: lnrobust.status("bench")
    yield "report", "report bench", lambda: lnrobust.report("bench")
    assert len(pd.read_csv("reports/bench/results.csv")) >= count
    yield "rerun", "run study.yaml", lambda: (lnrobust.run("study.yaml", quiet=True), lnrobust.report("bench"))


def by_command(jobs: Iterator[Job]) -> dict[str, str]:
    measured = {name: measure(["-m", "lnrobust", *command.split()], Path.cwd()) for name, command, _ in jobs}
    seconds = {name: f"{each['seconds']:.2f}" for name, each in measured.items()}
    return seconds | {"GB": f"{max(each['largest_process_gb'] for each in measured.values()):.1f}"}


def by_call(jobs: Iterator[Job]) -> dict[str, str]:
    seconds = {}
    for name, _, call in jobs:
        started = time.perf_counter()
        call()
        seconds[name] = f"{time.perf_counter() - started:.1f}"
    return seconds


def on_images(*cases: tuple[int, int, int]) -> Iterator[dict[str, str]]:
    for number, (count, side, channels) in enumerate([(100, 8, 1), *cases]):
        for way in (by_command, by_call) if number else [by_call]:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                write_images(Path("data.npz"), count, side, channels)
                times = way(jobs_on_images())
            if number:
                yield {"input": f"{count:,} × {side} px × {channels}", "way": way.__name__} | times


def on_cells(*counts: int) -> Iterator[dict[str, str]]:
    for count in counts:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            driver.fill(driver.write_study(Path(folder), count), "mlruns")
            for way in (by_command, by_call):
                yield {"cells": f"{count:,}", "way": way.__name__} | way(jobs_on_cells(count))


PARTS = {
    "images": lambda: on_images((500, 28, 1), (500, 128, 3)),
    "many": lambda: on_images((10_000, 28, 3), (100_000, 28, 3)),
    "cells": lambda: on_cells(10, 234, 1000, 10_000),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    os.environ |= {"LNROBUST_CACHE": "cache", "MLFLOW_TRACKING_URI": ""}
    print(pd.DataFrame(PARTS[parser.parse_args().part]()).to_string(index=False))
