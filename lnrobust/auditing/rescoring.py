"""A study's stored predictions against verified labels."""

import numpy as np
import pandas as pd

from lnrobust import metrics
from lnrobust.analysis.survey import PLACE, cell_frame, survey
from lnrobust.auditing.agreement import NO_ANSWER
from lnrobust.auditing.blind import Key
from lnrobust.errors import InputError
from lnrobust.tracking import StudyLog
from lnrobust.tracking.artifacts import PREDICTIONS, Predictions


def rescore(log: StudyLog, key: Key, verified: np.ndarray) -> pd.DataFrame:
    """Score each finished cell on the verified test images, against their given labels and their verified ones."""
    test_rows = key.frame()["test_row"]
    usable = test_rows.notna().to_numpy() & (verified != NO_ANSWER)
    if not usable.any():
        raise InputError("no verified image is in the test split. Draw the sample with `lnrobust blind --split test`.")
    places = [each for each in survey(log).places if each.status == "done" and each.cell.data_digest == key.data_digest]
    if not places:
        raise InputError(
            f"{log.name} has no finished cell on the data of this sample. Draw the sample with the study's file as "
            "DATA, so that its options and split are the same."
        )
    rows, scores = test_rows[usable].to_numpy(int), []
    for run in filter(None, (place.run for place in places)):
        stored = Predictions.from_csv(log.read(run, PREDICTIONS))
        truths = {"given": stored.true_labels[rows], "verified": verified[usable]}
        scores.append(
            {
                f"{name}_{kind}": value
                for kind, truth in truths.items()
                for name, value in metrics.classification_scores(truth, stored.probabilities[rows]).items()
            }
        )
    cells = cell_frame(places)
    return pd.concat([cells[PLACE].assign(n=len(rows)), pd.DataFrame(scores), cells["run_id"]], axis=1)
