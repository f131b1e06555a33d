"""Detectors that fit nothing."""

import numpy as np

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


class Rarity(Detector):
    """1 − the given label's share of the rows. It sees no image, so it is the baseline for the others."""

    def score(self, evidence: Evidence) -> np.ndarray:
        labels = evidence.given_labels
        return 1 - np.bincount(labels)[labels] / len(labels)
