"""What blind readings say about the labels, and about each other.

`answers` has a row per case and a column per reading, with a class's position or -1 where there is none.
"""

import itertools
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from statsmodels.stats.inter_rater import cohens_kappa

from lnrobust import metrics
from lnrobust.analysis.statistics import by_class, with_interval

NO_ANSWER = -1


def majority(answers: pd.DataFrame, class_count: int) -> np.ndarray:
    """The class that more than half of a case's answers name."""
    votes = (answers.to_numpy()[..., None] == np.arange(class_count)).sum(1)
    return np.where(2 * votes.max(1) > votes.sum(1), votes.argmax(1), NO_ANSWER)


def label_accuracy(answers: pd.DataFrame, labels: np.ndarray, units: np.ndarray) -> pd.DataFrame:
    """The share of labels that each reading confirms."""
    rows = []
    for name, answer in answers.items():
        read = answer.to_numpy() != NO_ANSWER
        confirmed = with_interval("accuracy", (labels == answer.to_numpy())[read], units[read])
        rows.append({"reading": name, "n": int(read.sum())} | confirmed)
    return pd.DataFrame(rows)


def label_scores(answers: pd.DataFrame, labels: np.ndarray, units: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    """The labels' sensitivity and specificity, with each reading taken as the truth."""
    frames = {}
    for name, answer in answers.items():
        read = answer.to_numpy() != NO_ANSWER
        frames[name] = by_class(classes, answer.to_numpy()[read], labels[read], units[read])
    return pd.concat(frames, names=["reading"]).reset_index("reading").reset_index(drop=True)


def concordance(answers: pd.DataFrame, units: np.ndarray, class_count: int) -> pd.DataFrame:
    """For each pair of readings, on the cases that both answered: the share that agree, and Cohen's kappa."""
    rows = []
    for first, second in itertools.combinations(answers, 2):
        both = (answers[[first, second]] != NO_ANSWER).all(axis=1).to_numpy()
        if not both.any():
            continue
        one, other = (answers[name].to_numpy()[both] for name in (first, second))
        with warnings.catch_warnings(action="ignore"):  # kappa is NaN where both name one class throughout
            kappa = cohens_kappa(metrics.confusion_matrix(one, other, class_count))
        row = {"first": first, "second": second, "n": int(both.sum())}
        row |= with_interval("concordance", one == other, units[both])
        low, high = np.clip([kappa.kappa_low, kappa.kappa_upp], -1, 1)
        rows.append(row | {"kappa": kappa.kappa, "kappa_low": low, "kappa_high": high})
    return pd.DataFrame(rows)
