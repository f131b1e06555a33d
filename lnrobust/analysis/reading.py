"""Reading a variant's stored files, and deriving its scores from them."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lnrobust import metrics
from lnrobust.analysis.naming import labels
from lnrobust.analysis.results import DETECTION_SCORES, FEWEST_GROUP_ROWS, SETTING, Results, condition_name
from lnrobust.analysis.survey import Place, Survey
from lnrobust.study import ORACLE, CellInfo, RowFacts
from lnrobust.tracking import StudyLog, artifacts

_SCORES = ("balanced_accuracy", "accuracy", "auc")
_DERIVED = (*_SCORES, "classes", "true_labels", "predicted", "positive")
_DETECTOR_PLACE = ("study", "variant", *SETTING, "network", "block")


def load_results(log: StudyLog, study: Survey, places: Sequence[Place], cells: pd.DataFrame) -> Results:
    """Read one variant's files. `cells` has a row for each of `places`."""
    cells = _with_roles(cells.reset_index(drop=True), [place.cell for place in places])
    finished = cells.index[cells["status"] == "done"]
    read = dict(zip(finished, _in_threads(lambda row: _read_predictions(log, places[row]), finished), strict=True))
    lost = [row for row in finished if read[row] is None]
    cells.loc[lost, ["status", "cause"]] = "failed", "its predictions are gone from the store; use --rerun"
    kept = [row for row in finished if read[row] is not None]
    done, done_places = cells.loc[kept].reset_index(drop=True), [places[row] for row in kept]
    derived = pd.DataFrame([read[row] for row in kept], columns=list(_DERIVED))
    done[list(_SCORES)] = derived[list(_SCORES)]
    classes = derived["classes"].iloc[-1] if kept else ()
    blocks = _read_blocks(log, done, done_places, derived["classes"])
    damaged = cells["block"].isin([number for number, block in blocks.items() if not block.whole])
    cells.loc[damaged & (cells["cause"] == ""), "cause"] = "its mask or scores are gone from the store; use --rerun"

    digest = places[0].cell.data_digest
    results = Results(
        name=cells["variant"].iloc[0],
        cells=cells,
        done=done,
        places=done_places,
        predicted=np.array(derived["predicted"].tolist()),
        positive=np.array(derived["positive"].tolist()),
        true_labels=derived["true_labels"].iloc[0].astype(int) if kept else np.array([], dtype=int),
        classes=classes,
        class_rates=pd.DataFrame([block.class_rates for block in blocks.values()], list(blocks), list(classes)),
        detectors=_detector_frame(blocks.values()),
        rows=study.test_rows.get(digest, RowFacts()),
        notes=study.notes.get(digest, ()),
        options=study.report,
        info=places[-1].cell,
    )
    if kept:
        _add_derived_scores(results)
    return results


def _in_threads(function: Callable[[Any], Any], items: Any) -> list[Any]:
    # Parsing releases the interpreter lock, and a server's files are worth fetching side by side.
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, items))


def _with_roles(cells: pd.DataFrame, infos: Sequence[CellInfo]) -> pd.DataFrame:
    cells = cells.assign(
        brings_network=[info.own_recipe is not None for info in infos],
        ceiling=[ORACLE in info.privileges for info in infos],
    )
    arms = cells["strategy"].mask(cells["ceiling"], cells["strategy"] + " (ceiling)")
    if cells.loc[~cells["brings_network"], "network"].nunique() > 1:
        both = arms.mask(~cells["brings_network"], arms + " · " + cells["network"])
        arms = both if arms.nunique() > 1 else cells["network"]
    conditions = [condition_name(*row) for row in cells[["noise", "rate", "reduction"]].itertuples(index=False)]
    return cells.assign(
        arm=arms,
        condition=conditions,
        block=cells.groupby(SETTING, dropna=False, sort=False).ngroup(),
    )


def _read_file(log: StudyLog, places: Iterable[Place], path: str) -> bytes | None:
    """Read a file from the first of these cells' runs that still has it."""
    for run in filter(None, (place.run for place in places)):
        with suppress(FileNotFoundError):
            return log.read(run, path)
    return None


def _read_predictions(log: StudyLog, place: Place) -> dict[str, Any] | None:
    if (content := _read_file(log, [place], artifacts.PREDICTIONS)) is None:
        return None
    stored = artifacts.Predictions.from_csv(content)
    return metrics.classification_scores(stored.true_labels, stored.probabilities) | {
        "classes": stored.classes,
        "true_labels": stored.true_labels.astype(np.int16),
        "predicted": stored.predicted.astype(np.int16),
        "positive": stored.probabilities[:, 1].copy() if len(stored.classes) == 2 else np.empty(0),
    }


class _Block(NamedTuple):
    class_rates: np.ndarray
    detectors: list[dict[str, Any]]
    whole: bool


def _read_block(log: StudyLog, cells: pd.DataFrame, places: Sequence[Place], classes: tuple[str, ...]) -> _Block:
    """Read the mask that these cells share, and each network's detector scores, once."""
    if (content := _read_file(log, places, artifacts.MASK)) is None:
        return _Block(np.full(len(classes), np.nan), [], whole=False)
    mask = artifacts.Mask.from_csv(content, classes)
    sources = {
        key: (row, pick)
        # The last one wins, and a strategy that brings its network does not show whose warm-up was scored.
        for row, place in sorted(zip(cells.index, places, strict=True), key=lambda pair: not pair[1].cell.own_recipe)
        for key, pick in place.cell.detectors.items()
        if place.run and place.run.has_scores(key)
    }
    detectors = []
    for key, (row, pick) in sources.items():
        holders = (place for place in places if place.run and place.run.has_scores(key))
        if (content := _read_file(log, holders, artifacts.scores_path(key))) is None:
            continue
        suspicion = artifacts.scores_from_npy(content)
        table = metrics.reliability(mask.flipped, suspicion)
        detectors.append(
            {name: cells.at[row, name] for name in _DETECTOR_PLACE}
            | metrics.detection_scores(mask.flipped, suspicion, mask.given_labels)
            | {"calibration_error": metrics.calibration_error(table), "reliability": table, "detector": pick}
        )
    rates = metrics.rates_by_class(mask.true_labels, mask.flipped, len(classes))
    return _Block(rates, detectors, whole=len(detectors) == len(sources))


def _read_blocks(log: StudyLog, done: pd.DataFrame, places: list[Place], names: pd.Series) -> dict[int, _Block]:
    def read(cells: pd.DataFrame) -> _Block:
        return _read_block(log, cells, [places[row] for row in cells.index], names[cells.index[0]])

    blocks = dict(iter(done.groupby("block")))
    return dict(zip(blocks, _in_threads(read, blocks.values()), strict=True))


def _detector_frame(blocks: Iterable[_Block]) -> pd.DataFrame:
    columns = [*_DETECTOR_PLACE, "detector", *DETECTION_SCORES, "reliability"]
    frame = pd.DataFrame([row for block in blocks for row in block.detectors], columns=columns)
    return frame.assign(detector=labels(frame["detector"].tolist()))


def _add_derived_scores(results: Results) -> None:
    done = results.done
    confusions = results.confusions(done)
    done["macro_precision"] = metrics.mean_of_known(metrics.precisions(confusions))
    done["macro_f1"] = metrics.mean_of_known(metrics.f1_scores(confusions))
    done["single_class"] = (confusions.sum(1) > 0).sum(1) == 1
    if results.rows.unit_in_training and any(results.rows.unit_in_training):
        unseen = results.confusions(done, ~np.array(results.rows.unit_in_training))
        done["balanced_accuracy_unseen_units"] = metrics.mean_of_known(metrics.recalls(unseen))
    for attribute in results.rows.attributes:
        by_group = np.stack([results.confusions(done, rows) for rows in results.groups(attribute).values()], axis=1)
        for name, values in metrics.fairness(by_group, FEWEST_GROUP_ROWS).items():
            done[f"{name}.{attribute}"] = values
    for tag in ("device", "precision"):
        done[tag] = [place.run.tags.get(tag, "") if place.run else "" for place in results.places]
    done["privileges"] = [", ".join(place.cell.privileges) or "none" for place in results.places]
    done["pretraining"] = [", ".join(place.cell.pretraining) or "none" for place in results.places]
