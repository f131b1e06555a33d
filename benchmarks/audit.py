"""Judge `lnrobust audit` beside a plain cleanlab script. Each part prints its table.

    python benchmarks/audit.py flags DERMAMNIST.npz --baseline plain_cleanlab.py     # injected noise, and none
    python benchmarks/audit.py crowd CIFAR10N/labels.csv --baseline plain_cleanlab.py     # beside its answers.csv
    python benchmarks/audit.py groups DERMAMNIST.npz --metadata METADATA.csv
    python benchmarks/audit.py speed DERMAMNIST.npz --baseline plain_cleanlab.py

Each side embeds the images once, with its own code. Only `speed` runs whole processes.
"""

import argparse
import runpy
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measuring import measure

import lnrobust
from lnrobust import metrics
from lnrobust.auditing.evidence import encoded
from lnrobust.data import Split, load, read
from lnrobust.noise import NOISE_MODELS
from lnrobust.study import DataOptions, Recipe

SEEDS = 21, 22, 23
NV = 5


class Judges:
    def __init__(self, rows: Split, source: Path, baseline: Path | None, label: str = "label") -> None:
        self.true, self.ours = rows.labels, encoded(rows.images, Recipe(), "auto", print)
        self.script = runpy.run_path(str(baseline)) if baseline else {}
        if baseline:
            self.theirs = self.script["embed"](self.script["read"](source, label)[1])

    def audit(self, labels: np.ndarray, metadata: pd.DataFrame | None = None) -> Any:
        data = {"labels": labels} | ({} if metadata is None else {"metadata": metadata})
        by = [] if metadata is None else ["sex"]
        with tempfile.TemporaryDirectory() as out:
            return lnrobust.audit(data, embeddings=self.ours, by=by, out=out, tracking_uri=SCRATCH.name, quiet=True)

    def compare(self, labels: np.ndarray) -> dict[str, float]:
        flipped, audit = labels != self.true, self.audit(labels)
        ours = audit.issues.sort_values("id", key=lambda ids: ids.astype(int))
        row = {"true_rate": flipped.mean(), "rate": audit.summary["estimated_noise_rate"]}
        row["rate_error"] = abs(row["rate"] - row["true_rate"])
        row["calibration"] = metrics.calibration_error(metrics.reliability(flipped, ours["error_probability"].values))
        theirs = {"their_": self.script["find_issues"](self.theirs, labels)} if self.script else {}
        for side, issues in ({"": ours} | theirs).items():
            flagged, suspicion = issues["flagged"].to_numpy(), issues["error_probability"].to_numpy()
            row[f"{side}flagged"] = flagged.mean()
            row[f"{side}f1"] = 2 * (flagged & flipped).sum() / (flagged.sum() + flipped.sum())
            row[f"{side}ap"] = metrics.detection_scores(flipped, suspicion, labels)["average_precision"]
        return row


def corruptions(rows: Split) -> Iterator[tuple[str, np.ndarray]]:
    yield "none", rows.labels
    for seed in SEEDS:
        for name in ("symmetric", "asymmetric", "instance"):
            for rate in (0.2, 0.4):
                noise = NOISE_MODELS.resolve(name).build()
                yield f"{name} {rate}", noise.corrupt(rows, rate, np.random.default_rng(seed)).given_labels
        rng, count = np.random.default_rng(seed), len(rows.classes)
        for _ in range(3):  # each class at its own rate, to destinations from a Dirichlet(0.5)
            rates, destinations = (
                rng.uniform(0.1, 0.4, count),
                rng.gamma(0.5, size=(count, count)) * (1 - np.eye(count)),
            )
            matrix = np.diag(1 - rates) + rates[:, None] * destinations / destinations.sum(1, keepdims=True)
            yield "random matrix", rng.multinomial(1, matrix[rows.labels]).argmax(1)


def flags(arguments: argparse.Namespace) -> pd.DataFrame:
    rows = load(DataOptions(source=str(arguments.data))).train
    judges = Judges(rows, arguments.data, arguments.baseline)
    scores = pd.DataFrame({"noise": name} | judges.compare(labels) for name, labels in corruptions(rows))
    return scores.groupby("noise").mean()


def crowd(arguments: argparse.Namespace) -> pd.DataFrame:
    answers = str(arguments.data.with_name("answers.csv"))
    rows = read(DataOptions(source=str(arguments.data), metadata=answers, label="clean")).rows
    judges = Judges(rows, arguments.data, arguments.baseline, "random1")
    return pd.DataFrame({name: judges.compare(rows.labels_from(name)) for name in ("aggregate", "random1")}).T


def groups(arguments: argparse.Namespace) -> pd.DataFrame:
    """Relabel a share of the diseased rows of one sex, taking turns, or of both, as nv."""
    rows = load(DataOptions(source=str(arguments.data), metadata=str(arguments.metadata))).train
    judges, table, found = Judges(rows, arguments.data, None), rows.table[["sex", "lesion_id"]], []
    for hit, rate, seeds in [
        ("both", 0, 1),
        ("both", 0.2, 20),
        *(("one", rate, 10) for rate in (0.2, 0.15, 0.1, 0.05)),
    ]:
        for seed in range(SEEDS[0], SEEDS[0] + seeds):
            sex = ("female", "male")[seed % 2]
            among = (table["sex"] == sex).to_numpy() | (hit == "both")
            labels = np.where(among & (np.random.default_rng(seed).random(len(rows)) < rate), NV, rows.labels)
            alerts = judges.audit(labels, table).summary["subgroup_alerts"]
            named = [each for each in alerts if (each["group"], each["label"]) == (sex, str(NV)) and hit == "one"]
            row = {"hit": hit, "rate": rate, "seeds": 1, "named": len(named), "false_alerts": len(alerts) - len(named)}
            row["covered"] = sum(each["low"] <= rate <= each["high"] for each in named)
            found.append(row | {"sum_of_rates": sum(each["estimated_rate"] for each in named)})
    return pd.DataFrame(found).groupby(["hit", "rate"]).sum()


def speed(arguments: argparse.Namespace) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as name:
        folder, arrays, rows = Path(name), dict(np.load(arguments.data)), {}
        for case, share in {"cold": 0.2, "after labels change": 0.1}.items():
            labels, rng = arrays["train_labels"], np.random.default_rng(0)
            wrong = (labels + rng.integers(1, 7, labels.shape)) % 7
            noisy = np.where(rng.random(labels.shape) < share, wrong, labels)
            np.savez(folder / "noisy.npz", **arrays | {"train_labels": noisy})
            rows[case] = measure(["-m", "lnrobust", "audit", "noisy.npz"], folder)
        rows["the script"] = measure([str(arguments.baseline.resolve()), "noisy.npz", "issues.csv"], folder)
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    parts = {part.__name__: part for part in (flags, crowd, groups, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("--baseline", type=Path, help="the plain cleanlab script")
    parser.add_argument("--metadata", type=Path, help="a table of split, index, sex and lesion_id")
    SCRATCH, chosen = tempfile.TemporaryDirectory(), parser.parse_args()
    print(parts[chosen.part](chosen).round(3).to_string())
