"""Detectors that fit nothing of their own."""

import numpy as np
from scipy.special import expit

from lnrobust.detection.base import Detector
from lnrobust.detection.evidence import Evidence


class Confidence(Detector):
    """1 − the largest out-of-fold probability. It ignores the label."""

    needs = frozenset({"probabilities"})

    def score(self, evidence: Evidence) -> np.ndarray:
        return 1 - evidence.probabilities.max(1)


class SelfConfidence(Detector):
    """1 − the out-of-fold probability of the given label."""

    needs = frozenset({"probabilities"})

    def score(self, evidence: Evidence) -> np.ndarray:
        return 1 - evidence.given_probability


class AreaUnderMargin(Detector):
    """The area under the margin, reversed: how far the given label's logit trails the best other during training."""

    needs = frozenset({"margins"})

    def score(self, evidence: Evidence) -> np.ndarray:
        return expit(-evidence.margins)


class Estimator(Detector):
    """The noise estimator's probability that the label is wrong. `robust` trains on the same estimate."""

    needs = frozenset({"estimate"})

    def score(self, evidence: Evidence) -> np.ndarray:
        return evidence.estimate.error_probability


class Rarity(Detector):
    """1 − the given label's share of the rows. It sees no image, so it is the baseline for the others."""

    def score(self, evidence: Evidence) -> np.ndarray:
        labels = evidence.given_labels
        return 1 - np.bincount(labels)[labels] / len(labels)
