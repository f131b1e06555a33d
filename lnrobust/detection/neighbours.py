"""Nearest neighbours among embeddings."""

import numpy as np
from sklearn.preprocessing import normalize, scale

from lnrobust.detection.base import Detector
from lnrobust.detection.evidence import Evidence
from lnrobust.study import option

_SIMILARITIES_AT_ONCE = 2**23


def nearest(embeddings: np.ndarray, units: np.ndarray | None, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's `count` nearest rows from other units, unordered, and their cosine similarities.

    Where other units have too few rows, the rest have the similarity −inf.
    """
    directions = normalize(scale(embeddings))
    units = np.arange(len(directions)) if units is None else units
    count, step = min(count, len(units)), max(1, _SIMILARITIES_AT_ONCE // len(units))
    rows, similarities = [], []
    for start in range(0, len(units), step):
        block = directions[start : start + step] @ directions.T
        block[units[start : start + step, None] == units] = -np.inf
        rows.append(block.argpartition(-count, axis=1)[:, -count:].copy())
        similarities.append(np.take_along_axis(block, rows[-1], 1))
    return np.concatenate(rows), np.concatenate(similarities)


class Neighbours(Detector):
    """The share of an image's nearest embeddings, from other patients or lesions, that have another label."""

    class Options(Detector.Options):
        neighbours: int = option(20, "How many vote", ge=1, search=(5, 100))

    needs = frozenset({"embeddings"})

    def score(self, evidence: Evidence) -> np.ndarray:
        rows, similarities = nearest(evidence.embeddings, evidence.units, self.options.neighbours)
        voting, labels = np.isfinite(similarities), evidence.given_labels
        return (voting & (labels[rows] != labels[:, None])).sum(1) / voting.sum(1).clip(min=1)
