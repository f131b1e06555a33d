"""What is written to the store, and what is read back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from lnrobust.study import CellInfo, digest
from lnrobust.tracking import models

# Stamped on every run. Raise it, and add a migration, when a change would make older runs read wrongly.
FORMAT_VERSION = 1

FORMAT_TAG = "lnrobust.format"
KIND, KEY, CELL, CAUSE = "lnrobust.kind", "lnrobust.key", "lnrobust.cell", "lnrobust.cause"
SETTING, DETECTOR, MODEL = "lnrobust.setting", "lnrobust.detector.", "lnrobust.model"
SCORED = "scored"
LONGEST_TEXT = 4000  # MLflow's limits on tags and params lie above this


@dataclass(frozen=True)
class DetectorRecord:
    """One detector's result in one setting. `cause` is empty unless it failed."""

    key: str
    metrics: Mapping[str, float] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    cause: str = ""


@dataclass(frozen=True)
class Entry:
    """A whole run, ready to be logged: a cell, an audit, a search or a trial. `cause` is empty unless it failed."""

    kind: str
    name: str
    params: Mapping[str, str] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, list[float]] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    cause: str = ""
    replaces: Sequence[str] = ()  # the ids of earlier tries, which are deleted

    def with_detectors(self, detectors: Iterable[DetectorRecord]) -> Self:
        entry = self
        for each in detectors:
            tags = {**entry.tags, DETECTOR + each.key: each.cause[:LONGEST_TEXT] or SCORED}
            entry = replace(
                entry, files={**entry.files, **each.files}, metrics={**entry.metrics, **each.metrics}, tags=tags
            )
        return entry

    def with_model(self, files: Mapping[str, bytes], classes: Sequence[str]) -> Self:
        wrapped = models.as_mlflow_model(files)
        return replace(self, files={**self.files, **wrapped}, tags={**self.tags, MODEL: digest(classes)})


def cell_tags(cell: CellInfo, setting: str) -> dict[str, str]:
    return {KEY: cell.key, SETTING: setting, CELL: cell.model_dump_json()}


@dataclass(frozen=True)
class StoredRun:
    """A cell's run as the store holds it. One that is neither finished nor has a cause was cut off while logged."""

    id: str
    artifact_uri: str
    cell: CellInfo
    finished: bool
    cause: str
    metrics: Mapping[str, float]
    tags: Mapping[str, str]
    detectors: Mapping[str, str]  # key to cause, which is empty where the scores are stored
    model_classes: str  # a hash of its saved model's class names; empty where it has no model

    def lacks_model(self, classes: Sequence[str]) -> bool:
        """Names are no part of a cell's key, but a model that answers with other names cannot serve."""
        return self.finished and self.model_classes != digest(classes)

    def has_scores(self, detector_key: str) -> bool:
        return self.detectors.get(detector_key) == ""


@dataclass(frozen=True)
class StoredEntry:
    """A run of any kind as the store holds it."""

    id: str
    artifact_uri: str
    finished: bool
    tags: Mapping[str, str]
    metrics: Mapping[str, float]
    time: int  # when it ended, else when it began
