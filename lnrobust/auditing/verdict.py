"""From a noise estimate to flags, suggested labels and confused classes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import entr

from lnrobust import metrics
from lnrobust.data import Split
from lnrobust.detection import NoiseEstimate
from lnrobust.detection.transition import Observed, Transition

# A missed error is taken to cost twice as much as reading a right label again.
FLAG_ABOVE = 1 / 3
FEWEST_TO_JUDGE = 5  # patients, or else images, with one label
_LEAST_CLARITY = 0.2
_LEAST_SCORE = 2.3  # of the normal distribution: about 1%, one-sided


@dataclass(frozen=True)
class Verdict:
    rows: Split
    estimate: NoiseEstimate

    @cached_property
    def auc(self) -> float:
        """How well held-out predictions match the given labels."""
        predicted = self.estimate.probabilities @ self.estimate.transition
        return metrics.classification_scores(self.rows.labels, predicted)["auc"]

    @cached_property
    def judgeable(self) -> bool:
        """Whether noise can be told from overlap between the classes.

        Vague images fit any noise rate. So they must predict the labels as given, or else predict the true classes,
        with wrong labels that level off so plainly that the noise model beats having none (by Vuong's test).
        """
        estimate, labels = self.estimate, self.rows.labels
        observed = Observed(labels, np.log(estimate.probabilities.T), np.zeros((1, len(labels))))
        plain = replace(Transition.start(len(self.rows.classes)), noisy=False).fitted(observed).explain(observed)
        if _clarity(plain.before.T) >= _LEAST_CLARITY:
            return True
        gains = plain.losses + np.log((estimate.probabilities * estimate.likelihoods).sum(1))
        spread = np.linalg.norm(np.bincount(self.rows.unit_numbers, gains - gains.mean()))
        return bool(_clarity(estimate.probabilities) >= _LEAST_CLARITY and gains.sum() > _LEAST_SCORE * spread)

    @cached_property
    def too_rare(self) -> np.ndarray:
        """Mark the rows whose label has too few other examples to learn from, and so looks wrong whatever it is."""
        units = pd.Series(self.rows.unit_numbers).groupby(self.rows.labels).transform("nunique")
        return units.to_numpy() < FEWEST_TO_JUDGE

    @cached_property
    def error_probability(self) -> np.ndarray:
        return np.where(self.too_rare, self.estimate.rate, self.estimate.error_probability)

    @cached_property
    def flagged(self) -> np.ndarray:
        return (self.error_probability > FLAG_ABOVE) & ~self.too_rare & self.judgeable

    @cached_property
    def suggested(self) -> np.ndarray:
        """The likeliest other class where the label is flagged, and otherwise the label itself."""
        others = np.where(self._is_given, -1, self.estimate.posterior)
        return np.where(self.flagged, others.argmax(1), self.rows.labels)

    def issues(self) -> pd.DataFrame:
        """A row per image, likeliest error first. The index holds its position among the audited rows."""
        names = np.array(self.rows.classes, dtype=object)
        columns = {"id": self.rows.ids, "label": names[self.rows.labels], "suggested_label": names[self.suggested]}
        frame = pd.DataFrame(columns | {"error_probability": self.error_probability, "flagged": self.flagged})
        return frame.sort_values("error_probability", ascending=False, kind="stable")

    def confusions(self) -> pd.DataFrame:
        """The expected number of images of each true class under each other label, largest first."""
        counts = np.where(self.too_rare[:, None], self._is_given, self.estimate.posterior).T @ self._is_given
        true, given = np.nonzero((counts >= 0.5) & ~np.eye(len(counts), dtype=bool) & self.judgeable)
        names = np.array(self.rows.classes, dtype=object)
        frame = pd.DataFrame({"true_class": names[true], "given_label": names[given]})
        frame["images"] = counts[true, given].round().astype(int)
        frame["share_of_class"] = counts[true, given] / counts.sum(1)[true]
        frame["share_of_label"] = counts[true, given] / counts.sum(0)[given]
        return frame.sort_values("images", ascending=False, kind="stable", ignore_index=True)

    @property
    def _is_given(self) -> np.ndarray:
        return self.rows.labels[:, None] == np.arange(len(self.rows.classes))


def _clarity(probabilities: np.ndarray) -> float:
    """The share of the uncertainty about an image's class that seeing the image removes."""
    return float(1 - entr(probabilities).sum(1).mean() / entr(probabilities.mean(0)).sum())
