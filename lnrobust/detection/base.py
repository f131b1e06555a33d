"""What every detector takes and returns."""

from collections.abc import Set

import numpy as np

from lnrobust.detection.evidence import Evidence, Need
from lnrobust.study import Component


class Detector(Component):
    """Subclass this, declare `needs` and write `score`."""

    @property
    def needs(self) -> Set[Need]:
        return frozenset()

    def score(self, evidence: Evidence) -> np.ndarray:
        """Return a suspicion in [0, 1] for each row, higher where the given label is likelier to be wrong."""
        raise NotImplementedError

    def suspicion(self, evidence: Evidence) -> np.ndarray:
        """Call `score` with the declared evidence alone, and check what comes back."""
        scores = np.asarray(self.score(evidence.only(self.needs)), dtype=float)
        if scores.shape != evidence.given_labels.shape or not ((scores >= 0) & (scores <= 1)).all():
            raise ValueError(f"{type(self).__name__}.score must return one number in [0, 1] for each row")
        return scores


def most_suspect(share: float, *scores: np.ndarray) -> np.ndarray:
    """Mark the top `share` of rows by the first score; later scores break ties."""
    order = np.lexsort([-score for score in reversed(scores)])
    flagged = np.zeros(len(order), dtype=bool)
    flagged[order[: round(share * len(order))]] = True
    return flagged
