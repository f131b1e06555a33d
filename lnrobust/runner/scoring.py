"""From a worker's predictions and the answers to what the store keeps."""

import json
import platform
import subprocess
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any

import numpy as np

from lnrobust import metrics
from lnrobust.data import Dataset
from lnrobust.runner import entries
from lnrobust.runner.jobs import Trained
from lnrobust.runner.plan import Cell, Setting
from lnrobust.runner.work import Failure
from lnrobust.study import RowFacts, show
from lnrobust.text import slug
from lnrobust.tracking import DetectorRecord, Entry, artifacts
from lnrobust.tracking.records import cell_tags


def cell_name(setting: Setting, cell: Cell) -> str:
    noise = "clean" if setting.noise.spec.name == "none" else setting.noise.title
    rate = f" {100 * setting.rate:g}%" if setting.rate else ""
    dropped = f", {100 * setting.cut.share:g}% dropped" if setting.cut.share else ""
    return f"{cell.strategy.title} · {noise}{rate}{dropped} · {cell.network.title} · seed {setting.seed}"


def unscored_record(dataset: Dataset, setting: Setting, cell: Cell, failure: Failure | None = None) -> Entry:
    """The record of a cell's settings alone, which is all that a failed cell has besides its cause."""
    params: dict[str, Any] = {"data": dataset.name, "data.digest": dataset.digest, "seed": setting.seed}
    params |= {"rate": setting.rate, "reduction": setting.cut.share, "reduction.group": setting.cut.group}
    params |= {f"training.{key}": value for key, value in cell.recipe.model_dump().items()}
    axes: dict[str, entries.Entry[Any]] = {"noise": setting.noise, "network": cell.network, "strategy": cell.strategy}
    for axis, entry in axes.items():
        params |= {axis: entry.spec.name} | {f"{axis}.{key}": value for key, value in entry.spec.describe().items()}
    files = {"settings.json": json.dumps(params, indent=1).encode()}
    files |= {"traceback.txt": failure.details.encode()} if failure else {}
    shown = {name: show(value) for name, value in params.items()}
    tags = _provenance() | {"privileges": ", ".join(cell.info.privileges) or "none"}
    tags["pretraining"] = ", ".join(cell.info.pretraining) or "none"
    tags |= cell_tags(cell.info, setting.group)
    return Entry(
        "cell", cell_name(setting, cell), shown, files=files, tags=tags, cause=failure.cause if failure else ""
    )


class Scorer:
    """Holds one setting's answers."""

    def __init__(self, dataset: Dataset, setting: Setting, mask: artifacts.Mask) -> None:
        self._dataset, self._setting, self._mask = dataset, setting, mask

    def detector(self, key: str, suspicion: np.ndarray) -> DetectorRecord:
        title = self._setting.detectors[key].title
        scores = metrics.detection_scores(self._mask.flipped, suspicion, self._mask.given_labels)
        logged = {f"detector/{slug(title)}/{name}": scores[name] for name in ("auc", "within_label_auc")}
        return DetectorRecord(key, logged, {artifacts.scores_path(key): artifacts.scores_to_npy(suspicion)})

    def cell(self, cell: Cell, trained: Trained, warmup_seconds: float) -> Entry:
        classes, mask = self._dataset.classes, self._mask
        predictions = artifacts.Predictions(classes, self._dataset.test.labels, trained.probabilities)
        confusion = metrics.confusion_matrix(predictions.true_labels, predictions.predicted, len(classes))
        scores = metrics.classification_scores(predictions.true_labels, predictions.probabilities)
        scores |= {
            f"recall/{slug(name)}": value for name, value in zip(classes, metrics.recalls(confusion), strict=True)
        }
        scores |= {"realised_rate": float(mask.flipped.mean()), "kept_epoch": trained.kept_epoch}
        scores |= {"seconds": trained.seconds, "warmup_seconds": warmup_seconds}
        files = {
            artifacts.MASK: self._mask_csv,
            artifacts.PREDICTIONS: predictions.to_csv(),
            artifacts.CONFUSION: artifacts.confusion_csv(confusion, classes),
        }
        record = unscored_record(self._dataset, self._setting, cell)
        tags = {**record.tags, "device": trained.device, "precision": trained.precision}
        record = replace(record, tags=tags, metrics=scores, curves=trained.curves, files={**record.files, **files})
        return record.with_model(trained.model_files, classes) if trained.model_files else record

    @cached_property
    def _mask_csv(self) -> bytes:
        return self._mask.to_csv(self._dataset.classes)


def describe_test_rows(dataset: Dataset) -> RowFacts:
    test, has_units = dataset.test, dataset.test.units is not None
    return RowFacts(
        units=None if test.units is None else test.units.tolist(),
        unit_in_training=(~dataset.unit_disjoint_test).tolist() if has_units else None,
        attributes=test.attributes.to_dict("list"),
        subclasses={} if test.subclasses is None else test.subclasses.to_dict("list"),
    )


@cache
def _provenance() -> dict[str, str]:
    """Versions, and the commit of the folder that the command runs in."""
    tags = {f"version.{name}": version(name) for name in ("lnrobust", "torch", "pytorch-lightning", "numpy")}
    tags |= {"version.python": platform.python_version(), "mlflow.source.name": "lnrobust"}
    with suppress(OSError, subprocess.CalledProcessError):
        commit = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True, check=True).stdout
        tags["mlflow.source.git.commit"] = commit.strip()
    return tags
