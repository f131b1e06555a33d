"""Which cells a study has, and which run stands for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lnrobust.analysis.naming import labels, variant_labels, varying
from lnrobust.study import CellInfo, Pick, ReportOptions, RowFacts, StoredPlan, show
from lnrobust.tracking import StoredRun, StudyLog

AXES = ("noise", "network", "strategy")
_LOGGED = ("balanced_accuracy", "accuracy", "auc", "realised_rate", "seconds", "warmup_seconds")
PLACE = ["study", "variant", "noise", "rate", "reduction", "seed", "network", "strategy"]
COLUMNS = [*PLACE, "status", "cause", *_LOGGED, "run_id"]


@dataclass(frozen=True)
class Place:
    """A cell, with the finished run that stands for it or else its latest failure."""

    study: str
    cell: CellInfo
    run: StoredRun | None

    @property
    def status(self) -> str:
        return "missing" if self.run is None else "done" if self.run.finished else "failed"

    @property
    def cause(self) -> str:
        if self.run is None:
            return ""
        return self.run.cause or "; ".join(filter(None, map(self.run.detectors.get, self.cell.detectors)))


@dataclass(frozen=True)
class Survey:
    name: str
    places: list[Place]
    superseded: int
    report: ReportOptions
    notes: dict[str, tuple[str, ...]]  # by the data's digest, as is the next
    test_rows: dict[str, RowFacts]


def survey(log: StudyLog) -> Survey:
    """Gather the cells of every plan. Later plans add to earlier ones, and decide a slot's key and label."""
    runs, plans = log.runs(), log.plans()
    # A run's own description serves where the overview run, and with it the plans, was deleted.
    slots = {run.cell.slot: run.cell for run in runs}
    planned: dict[str, CellInfo] = {}
    for cell in (cell for plan in plans for cell in plan.cells):
        earlier = planned.get(cell.slot)
        kept = earlier.detectors if earlier and earlier.key == cell.key else {}
        # Of two keys for one detector, the earlier belongs to code that was edited since.
        kept = {key: pick for key, pick in kept.items() if not any(map(pick.same_as, cell.detectors.values()))}
        planned[cell.slot] = cell.model_copy(update={"detectors": kept | cell.detectors}) if kept else cell
    cells = planned | {slot: cell for slot, cell in slots.items() if slot not in planned}
    places = match(log.name, list(cells.values()), runs)

    # A variant that was abandoned before any of its cells ended, such as a mistyped recipe, has nothing to hide.
    latest = plans[-1] if plans else StoredPlan(cells=(), report=ReportOptions(), notes=())
    live = {cell.variant for cell in latest.cells} | {place.cell.variant for place in places if place.run}
    places = [place for place in places if place.cell.variant in live]
    current = {place.run.id for place in places if place.run}
    superseded = sum(run.finished and run.id not in current for run in runs)
    notes = {plan.cells[0].data_digest: plan.notes for plan in plans}
    return Survey(log.name, places, superseded, latest.report, notes, _test_rows(plans))


def _test_rows(plans: Sequence[StoredPlan]) -> dict[str, RowFacts]:
    """An attribute that any plan named stays, so a later run adds groups and needs no retraining."""
    merged: dict[str, RowFacts] = {}
    for plan in plans:
        data, facts = plan.cells[0].data_digest, plan.test_rows
        earlier = merged.get(data, facts).attributes
        merged[data] = facts.model_copy(update={"attributes": earlier | facts.attributes})
    return merged


def match(study: str, cells: Sequence[CellInfo], runs: Sequence[StoredRun]) -> list[Place]:
    """Pair cells with runs, which come oldest first."""
    by_key = {run.cell.key: run for run in runs if run.cause} | {run.cell.key: run for run in runs if run.finished}
    return [Place(study, cell, by_key.get(cell.key)) for cell in cells]


def cell_frame(places: Sequence[Place]) -> pd.DataFrame:
    """Return a row per place, in order. An option that varies gets a column, such as `strategy.agreement`."""
    cells = [place.cell for place in places]
    columns: dict[str, Any] = {
        "study": [place.study for place in places],
        "variant": variant_labels([place.study for place in places], cells),
        "rate": np.array([cell.rate for cell in cells], dtype=float),
        "reduction": np.array([cell.reduction for cell in cells], dtype=float),
        "seed": [cell.seed for cell in cells],
        "status": [place.status for place in places],
        "cause": [place.cause for place in places],
        "run_id": [place.run.id if place.run else "" for place in places],
    }
    for name in _LOGGED:
        columns[name] = np.array([place.run.metrics.get(name) if place.run else None for place in places], dtype=float)
    options: dict[str, Any] = {}
    for axis in AXES:
        picks = [getattr(cell, axis) for cell in cells]
        columns[axis] = labels(picks)
        options |= {f"{axis}.{key}": [_cell(pick.options.get(key)) for pick in picks] for key in _swept(picks)}
    return pd.DataFrame({name: columns[name] for name in COLUMNS} | options)


def _swept(picks: Sequence[Pick]) -> list[str]:
    names = dict.fromkeys(pick.name for pick in picks)
    return [key for name in names for key in varying([pick.options for pick in picks if pick.name == name])]


def _cell(value: Any) -> Any:
    return show(value) if isinstance(value, dict | list) else value
