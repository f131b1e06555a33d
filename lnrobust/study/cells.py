"""How planned cells are described in the store, so that reading a study needs none of the training code."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from lnrobust.study.schema import ReportOptions


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class Pick(_Stored):
    """One value of an axis."""

    name: str
    label: str
    options: dict[str, Any] = {}

    def same_as(self, other: "Pick") -> bool:
        return (self.name, self.options) == (other.name, other.options)


class CellInfo(_Stored):
    """One place in a grid.

    `key` names the computation. `slot` names the place: it leaves out revisions, so a cell whose code was edited
    has a new key and the same slot. Cells with one `variant` share their data and the study's recipe.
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
    network: Pick
    strategy: Pick
    privileges: tuple[str, ...]
    detectors: dict[str, Pick]  # by the key of their scores


class StoredPlan(_Stored):
    """What one `run` command set out to do."""

    cells: tuple[CellInfo, ...]
    report: ReportOptions
    notes: tuple[str, ...]
