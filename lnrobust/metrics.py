"""Scores of a classifier and of a detector, as pure functions of arrays.

Labels are class positions. A class with no true row has no recall and no AUC (NaN) and is left out of the means.
"""

import numpy as np


def confusion_matrix(true_labels: np.ndarray, predicted: np.ndarray, class_count: int) -> np.ndarray:
    """Count rows by true class (rows) and predicted class (columns)."""
    cells = np.bincount(true_labels * class_count + predicted, minlength=class_count**2)
    return cells.reshape(class_count, class_count)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide counts; NaN where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def mean_of_known(values: np.ndarray) -> np.ndarray:
    """The mean over the last axis, leaving out NaN."""
    return ratio(np.nansum(values, -1), (~np.isnan(values)).sum(-1))


def recalls(confusion: np.ndarray) -> np.ndarray:
    """Per class, from (..., K, K) confusion matrices, as are the next two."""
    return ratio(confusion.diagonal(0, -2, -1), confusion.sum(-1))


def precisions(confusion: np.ndarray) -> np.ndarray:
    """A class that occurs but is never predicted has precision 0, so that it cannot drop out of a mean."""
    predicted = confusion.sum(-2)
    return ratio(confusion.diagonal(0, -2, -1), np.maximum(predicted, 1) * (confusion.sum(-1) > 0))


def f1_scores(confusion: np.ndarray) -> np.ndarray:
    true = confusion.sum(-1)
    return ratio(2 * confusion.diagonal(0, -2, -1), (true + confusion.sum(-2)) * (true > 0))


def fairness(confusions: np.ndarray, fewest_rows: int) -> dict[str, np.ndarray]:
    """Compare groups, from (..., groups, K, K) confusion matrices. A rate on fewer rows than given is left out.

    Each class is taken against the rest, and the class with the widest gap between two groups counts.
    """
    hits, true, predicted = confusions.diagonal(0, -2, -1), confusions.sum(-1), confusions.sum(-2)
    total = true.sum(-1, keepdims=True)

    def rate(count: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return ratio(count, rows * (rows >= fewest_rows))

    def widest_gap(rates: np.ndarray) -> np.ndarray:
        gaps = np.fmax.reduce(rates, -2) - np.fmin.reduce(rates, -2)
        return np.fmax.reduce(np.where((~np.isnan(rates)).sum(-2) > 1, gaps, np.nan), -1)

    true_positive, false_positive = rate(hits, true), rate(predicted - hits, total - true)
    return {
        "worst_group_recall": np.fmin.reduce(true_positive, (-2, -1)),
        "equalised_odds_gap": np.fmax(widest_gap(true_positive), widest_gap(false_positive)),
        "demographic_parity_gap": widest_gap(rate(predicted, total)),
    }


def balanced_accuracy(true_labels: np.ndarray, probabilities: np.ndarray) -> float:
    confusion = confusion_matrix(true_labels, probabilities.argmax(1), probabilities.shape[1])
    return float(mean_of_known(recalls(confusion)))


def placements(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each score, the share of `others` below it, a tie counting half."""
    ordered = np.sort(others)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / (2 * len(others))


def auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive row outscores a negative one."""
    if positive.all() or not positive.any():
        return np.nan
    return float(placements(np.sort(scores[positive]), scores[~positive]).mean())  # sorted, they are found faster


def classification_scores(true_labels: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """Score (n, K) probabilities. The AUC is MedMNIST's: the unweighted mean of one class against the rest."""
    aucs = [auc(true_labels == label, column) for label, column in enumerate(probabilities.T)]
    return {
        "balanced_accuracy": balanced_accuracy(true_labels, probabilities),
        "accuracy": float((probabilities.argmax(1) == true_labels).mean()),
        "auc": float(mean_of_known(np.array(aucs))),
    }


def rates_by_class(true_labels: np.ndarray, flipped: np.ndarray, class_count: int) -> np.ndarray:
    """The share of each true class whose label was flipped."""
    return ratio(np.bincount(true_labels, flipped, class_count), np.bincount(true_labels, minlength=class_count))


def within_label_auc(flipped: np.ndarray, suspicion: np.ndarray, given_labels: np.ndarray) -> float:
    """The AUC among rows with one given label, weighted by that label's errors. Knowing only the label scores 0.5."""
    groups = [given_labels == label for label in np.flatnonzero(np.bincount(given_labels))]
    aucs = np.array([auc(flipped[rows], suspicion[rows]) for rows in groups])
    errors = np.array([flipped[rows].sum() for rows in groups]) * ~np.isnan(aucs)
    return float(ratio(np.nansum(aucs * errors), errors.sum()))


def detection_scores(flipped: np.ndarray, suspicion: np.ndarray, given_labels: np.ndarray) -> dict[str, float]:
    """Score suspicion against the mask. All are NaN when nothing was flipped.

    Precision and recall are at the true prevalence: as many rows are flagged as were flipped, so the two are equal.
    Rows tied at the cut count by their expected share, so row order cannot matter.
    """
    errors = int(flipped.sum())
    # One point per distinct score, from the most suspect down.
    levels, counts = np.unique(-suspicion, return_counts=True)
    flagged, found = counts.cumsum(), np.sort(-suspicion[flipped]).searchsorted(levels, "right")
    at_prevalence = np.interp(errors, np.r_[0, flagged], np.r_[0, found]) / errors if errors else np.nan
    return {
        "auc": auc(flipped, suspicion),
        "within_label_auc": within_label_auc(flipped, suspicion, given_labels),
        "average_precision": float(np.diff(found, prepend=0) @ (found / flagged) / errors) if errors else np.nan,
        "precision": float(at_prevalence),
        "recall": float(at_prevalence),
    }


def reliability(flipped: np.ndarray, suspicion: np.ndarray, bins: int = 10) -> np.ndarray:
    """Return (3, bins): the rows, summed suspicion and errors in equal-width bins of suspicion."""
    where = np.minimum((suspicion * bins).astype(int), bins - 1)
    return np.stack([np.bincount(where, weights, bins) for weights in (None, suspicion, flipped)])


def calibration_error(table: np.ndarray) -> float:
    """The mean distance between suspicion and the share of errors, over the bins of `reliability`."""
    rows, expected, found = table
    return float(np.abs(expected - found).sum() / rows.sum())
