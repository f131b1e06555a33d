"""The study files in experiments/: their published sizes, and a shrunken run of each."""

import numpy as np
import pandas as pd
import pytest

import lnrobust
from lnrobust.study import read_study_file
from tests.support import ROOT, TINY_ENCODER, TINY_OVERRIDES

pytestmark = pytest.mark.usefixtures("workspace", "weights")

LESIONS = ["akiec", "bcc", "bkl", "df", "mel", "nv", "vasc"]
FINDINGS = ["No Finding", "Effusion", "Atelectasis", "Infiltration", "Effusion|Mass"]


def people(labels, rows=2400, sexes=("female", "male")):
    """Random images, with the columns of the data set that they stand in for."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sex": rng.choice(sexes, rows), "age": rng.integers(20, 90, rows), "localization": "back"})
    images, labels = rng.integers(256, size=(rows, 8, 8, 3), dtype=np.uint8), np.resize(labels, rows)
    return {"images": images, "labels": labels, "metadata": table.assign(benign_malignant=labels)}


def skin():
    return people([*LESIONS, "nv", "mel", "bkl", "bcc"])


def chest():
    return people(FINDINGS, sexes=("F", "M"))


def crowd():
    arrays = people(["cat", "dog", "frog"])
    labels = arrays["labels"]
    mistaken = np.where(np.arange(len(labels)) % 5, labels, "cat")
    return arrays | {"metadata": pd.DataFrame({"clean": labels, "random1": mistaken, "aggregate": mistaken})}


STUDIES = {
    "demo": (24, None),
    "robust-dermamnist": (78, skin),
    "robust-random-noise": (24, skin),
    "robust-pneumonia": (6, lambda: people(["normal", "pneumonia"])),
    "leaderboard-cifar10n": (60, crowd),
    "leaderboard-dermamnist": (180, skin),
    "dermamnist": (234, skin),
    "dermamnist-agreement": (20, skin),
    "dermamnist-attributes": (30, skin),
    "dermamnist-compute": (40, skin),
    "dermamnist-look-alikes": (20, skin),
    "dermamnist-scores": (30, skin),
    "dermamnist-tuning": (3, skin),
    "chest-xray-dose-response": (7, chest),
    "dose-nih-sample": (70, chest),
    "dose-pneumonia": (70, lambda: people(["normal", "pneumonia"])),
    "subgroup-ham10000": (1365, skin),
    "subgroup-nih": (1365, chest),
    "subgroup-lenet": (273, skin),
    "subgroup-networks": (12, skin),
    "balance-cats-dogs": (51, lambda: people(["cat", "dog"])),
    "balance-isic": (41, lambda: people(["benign", "malignant"])),
    "balance-melanoma": (105, skin),
    "balance-portion": (85, skin),
}


def run(name, overrides, **arguments):
    data = STUDIES[name][1]
    path = ROOT / "experiments" / f"{name}.yaml"
    overrides = overrides | {"data.metadata": None} | TINY_OVERRIDES
    return lnrobust.run(path, data=data and data(), overrides=overrides, workers=0, quiet=True, **arguments)


def test_every_study_file_is_checked():
    assert {path.stem for path in (ROOT / "experiments").iterdir()} == set(STUDIES)


@pytest.mark.parametrize("name", STUDIES)
def test_a_dry_run_counts_the_whole_grid(name):
    # Blowing the stand-in images up to a published 1,024 px would fill the disk and change no count.
    cells = run(name, {"data.size": 64} if name.startswith(("chest", "balance")) else {}, dry_run=True)
    assert list(cells["status"]) == ["missing"] * STUDIES[name][0]


@pytest.mark.parametrize("name", STUDIES)
def test_a_shrunken_run_finishes(name):
    whole = read_study_file(ROOT / "experiments" / f"{name}.yaml")
    overrides = {
        "rates": whole.get("rates", [0])[-1:],
        "seeds": [0],
        "training.epochs": 1,
        "training.precision": "fp32",
    }
    overrides |= {"data.per_class": 160 if name.startswith("subgroup") else 20}
    if "networks" in whole:
        overrides |= {"networks": whole["networks"][:1], "data.size": 64 if "alexnet" in whole["networks"][:1] else 32}
    if name.startswith("robust"):
        overrides["strategies"] = [{"name": "robust", "training": {"epochs": 1}}]
    if name.startswith("leaderboard"):
        overrides |= {"noise": whole["noise"][:1], "strategies": whole["strategies"][2:]}
        overrides["networks"] = [{"name": "frozen", "model": TINY_ENCODER["encoder"], "size": 32}]
    if "reduction" in whole:
        overrides |= {"reduction.shares": [0, 1]}
    cells = run(name, overrides)
    assert set(cells["status"]) == {"done"}
    assert set(cells["cause"]) == {""}
    assert (cells["realised_rate"] > 0).any()
