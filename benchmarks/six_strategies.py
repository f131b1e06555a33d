"""Time the six-strategy study against a plain Lightning script, as whole processes with a cold store and cache.

    python benchmarks/six_strategies.py dermamnist.npz --baseline plain_lightning.py     # two settings, both sides
    python benchmarks/six_strategies.py dermamnist.npz --whole-grid                      # 234 cells, our side only

Our time includes creating the store and writing the report. `driver_share` is the part of all processor time that
went to the process which plans, scores, logs and reports. `idle_share` is the part of the cores' time that was unused.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import pandas as pd
from measuring import measure

STUDY = Path(__file__).resolve().parents[1] / "experiments" / "dermamnist.yaml"


def ours(data: Path, *assignments: str, keep: Path | None = None) -> dict[str, float]:
    command = ["-m", "lnrobust", "run", str(STUDY), "--data", str(data), *(f"--set={each}" for each in assignments)]
    with tempfile.TemporaryDirectory() as folder:
        measured = measure(command, Path(folder))
        results = pd.read_csv(Path(folder, "reports", "dermamnist", "results.csv"))
        if keep:
            shutil.move(Path(folder, "mlruns"), keep)
    return measured | accuracy(results)


def baseline(script: Path, data: Path, seeds: list[int]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        measured = measure([str(script), str(data), "--seeds", *map(str, seeds)], Path(folder))
        lines = Path(folder, "output.txt").read_text().splitlines()
    return measured | accuracy(pd.DataFrame(json.loads(line) for line in lines if '"strategy"' in line))


def accuracy(results: pd.DataFrame) -> dict[str, float]:
    scores = results["balanced_accuracy"]
    return {"cells": len(scores), "balanced_accuracy": scores.mean(), "its_sd": scores.std()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="DermaMNIST as an npz")
    parser.add_argument("--baseline", type=Path, help="the plain Lightning script")
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12], help="a setting each, at 20%% instance noise")
    parser.add_argument("--precisions", nargs="+", default=["auto", "fp32"])
    parser.add_argument("--whole-grid", action="store_true")
    parser.add_argument("--keep", type=Path, help="a new folder for the whole grid's store")
    arguments = parser.parse_args()
    data, rows = arguments.data.resolve(), {}
    if arguments.whole_grid:
        rows["lnrobust"] = ours(data, keep=arguments.keep)
    else:
        grid = "noise=[instance]", "rates=[0.2]", f"seeds={arguments.seeds}"
        for precision in arguments.precisions:
            rows[f"lnrobust {precision}"] = ours(data, *grid, f"training.precision={precision}")
        if arguments.baseline:
            rows["baseline"] = baseline(arguments.baseline.resolve(), data, arguments.seeds)
    table = pd.DataFrame(rows).T
    if "baseline" in rows:
        table["speed_up"] = rows["baseline"]["seconds"] / table["seconds"]
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
