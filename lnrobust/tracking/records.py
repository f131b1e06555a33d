"""What is written to the store for a cell, and what is read back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lnrobust.study import CellInfo, digest

# Stamped on every run. Raise it, and add a migration, when a change would make older runs read wrongly.
FORMAT_VERSION = 1


@dataclass(frozen=True)
class DetectorRecord:
    """One detector's result in one setting. `cause` is empty unless it failed."""

    key: str
    metrics: Mapping[str, float] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    cause: str = ""


@dataclass(frozen=True)
class RunRecord:
    """One ended cell. `cause` is empty unless it failed."""

    cell: CellInfo
    name: str
    params: Mapping[str, str]
    tags: Mapping[str, str]
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, list[float]] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    detectors: tuple[DetectorRecord, ...] = ()
    model: Mapping[str, bytes] = field(default_factory=dict)  # its files, if it is saved
    classes: tuple[str, ...] = ()
    cause: str = ""


@dataclass(frozen=True)
class Entry:
    """A run that is no cell, such as an audit or a trial."""

    kind: str
    name: str
    params: Mapping[str, str] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, list[float]] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    cause: str = ""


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
