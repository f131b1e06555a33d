"""Reading a variant's stored files, and deriving its scores from them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from lnrobust import metrics
from lnrobust.analysis.naming import labels
from lnrobust.analysis.results import DETECTION_SCORES, FEWEST_GROUP_ROWS, SETTING, Results, condition_name
from lnrobust.analysis.survey import Place, Survey
from lnrobust.study import RowFacts
from lnrobust.tracking import StudyLog, artifacts

_SCORES = ("balanced_accuracy", "accuracy", "auc")
_DERIVED = (*_SCORES, "classes", "true_labels", "predicted", "positive")


def load_results(log: StudyLog, study: Survey, places: Sequence[Place], cells: pd.DataFrame) -> Results:
    """Read one variant's files. `cells` has a row for each of `places`."""
    cells = _with_roles(cells.reset_index(drop=True))
    finished = cells.index[cells["status"] == "done"]
    read = dict(zip(finished, _in_threads(lambda row: _read_predictions(log, places[row]), finished), strict=True))
    lost = [row for row in finished if read[row] is None]
    cells.loc[lost, ["status", "cause"]] = "failed", "its predictions are gone from the store; use --rerun"
    kept = [row for row in finished if read[row] is not None]
    done, done_places = cells.loc[kept].reset_index(drop=True), [places[row] for row in kept]
    derived = pd.DataFrame([read[row] for row in kept], columns=list(_DERIVED))
    done[list(_SCORES)] = derived[list(_SCORES)]
    classes = derived["classes"].iloc[-1] if kept else ()
    class_rates, detectors = _read_settings(log, done, done_places, derived["classes"], classes)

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
        class_rates=class_rates,
        detectors=detectors,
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


def _with_roles(cells: pd.DataFrame) -> pd.DataFrame:
    varied = [axis for axis in ("strategy", "network") if cells[axis].nunique() > 1] or ["strategy"]
    conditions = [condition_name(*row) for row in cells[["noise", "rate", "reduction"]].itertuples(index=False)]
    return cells.assign(
        arm=[" · ".join(row) for row in cells[varied].itertuples(index=False)],
        condition=conditions,
        block=cells.groupby(SETTING, dropna=False, sort=False).ngroup(),
    )


def _read_predictions(log: StudyLog, place: Place) -> dict[str, Any] | None:
    assert place.run is not None
    try:
        stored = artifacts.Predictions.from_csv(log.read(place.run, artifacts.PREDICTIONS))
    except FileNotFoundError:
        return None
    return metrics.classification_scores(stored.true_labels, stored.probabilities) | {
        "classes": stored.classes,
        "true_labels": stored.true_labels.astype(np.int16),
        "predicted": stored.predicted.astype(np.int16),
        "positive": stored.probabilities[:, 1].copy() if len(stored.classes) == 2 else np.empty(0),
    }


def _read_settings(
    log: StudyLog, done: pd.DataFrame, places: list[Place], names: pd.Series, classes: tuple[str, ...]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read each block's mask once, and each setting's detector scores once."""

    def read_block(cells: pd.DataFrame) -> tuple[np.ndarray, list[dict[str, Any]]]:
        first = places[cells.index[0]].run
        assert first is not None
        mask = artifacts.Mask.from_csv(log.read(first, artifacts.MASK), names[cells.index[0]])
        sources = {
            (cells.at[row, "network"], key): (row, run, pick)
            for row in cells.index
            for key, pick in places[row].cell.detectors.items()
            if (run := places[row].run) and run.has_scores(key)
        }
        detectors = []
        for (_, key), (row, run, pick) in sources.items():
            suspicion = artifacts.scores_from_npy(log.read(run, artifacts.scores_path(key)))
            table = metrics.reliability(mask.flipped, suspicion)
            detectors.append(
                {name: cells.at[row, name] for name in ("study", "variant", *SETTING, "network", "block")}
                | metrics.detection_scores(mask.flipped, suspicion, mask.given_labels)
                | {"calibration_error": metrics.calibration_error(table), "reliability": table, "detector": pick}
            )
        return metrics.rates_by_class(mask.true_labels, mask.flipped, len(classes)), detectors

    blocks = dict(iter(done.groupby("block")))
    read = _in_threads(read_block, blocks.values())
    class_rates = pd.DataFrame([rates for rates, _ in read], index=list(blocks), columns=list(classes))
    columns = ["study", "variant", *SETTING, "network", "block", "detector", *DETECTION_SCORES, "reliability"]
    detectors = pd.DataFrame([row for _, rows in read for row in rows], columns=columns)
    return class_rates, detectors.assign(detector=labels(detectors["detector"].tolist()))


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
