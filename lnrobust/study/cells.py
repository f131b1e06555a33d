"""How planned cells are described in the store, so that reading a study needs none of the training code."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from lnrobust.study.schema import ReportOptions, Tuned

ORACLE = "true mask"  # the privilege that keeps a strategy out of rankings


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class Pick(_Stored):
    """One value of an axis."""

    name: str
    label: str
    options: dict[str, Any] = {}
    tuned: Tuned | None = None

    def same_as(self, other: "Pick") -> bool:
        return (self.name, self.options) == (other.name, other.options)


class CellInfo(_Stored):
    """One place in a grid.

    `key` names the computation. `slot` names the place: it leaves out revisions, so a cell whose code was edited
    has a new key and the same slot. Cells with one `variant` share their data, the study's recipe and the
    group that is reduced.
    """

    key: str
    slot: str
    variant: str
    data: str
    data_digest: str
    training: dict[str, Any]
    noise: Pick
    rate: float | None
    seed: int
    reduction: float = 0
    reduced_group: dict[str, Any] = {}  # empty: all rows
    network: Pick
    strategy: Pick
    privileges: tuple[str, ...]
    detectors: dict[str, Pick]  # by the key of their scores
    pretraining: tuple[str, ...] = ()  # the published weights that it draws on
    own_recipe: dict[str, Any] | None = None  # of a strategy that brings its network and recipe


class RowFacts(_Stored):
    """What reports need to know of each test row. Units are numbered, never named."""

    units: list[int] | None = None
    unit_in_training: list[bool] | None = None
    attributes: dict[str, list[str]] = {}
    subclasses: dict[str, list[bool]] = {}


class StoredPlan(_Stored):
    """What one `run` command set out to do."""

    cells: tuple[CellInfo, ...]
    report: ReportOptions
    notes: tuple[str, ...]
    test_rows: RowFacts = RowFacts()
