"""Intervals for balanced accuracy that respect what cells share: their seeds and their test images."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from lnrobust.metrics import ratio

_REPLICATES = 2000


class Interval(NamedTuple):
    """An estimate with its 95% interval."""

    estimate: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def __format__(self, sign: str) -> str:
        if np.isnan(self.low):
            return f"{self.estimate:{sign}.3f}"
        return f"{self.estimate:{sign}.3f} (95% interval {self.low:{sign}.3f} to {self.high:{sign}.3f})"


class Bootstrap:
    """Resamples test units (patients, lesions, or else images) and seeds. All intervals share the draws.

    Balanced accuracy is linear in which rows are right, so a replicate is one weight per row.
    """

    def __init__(self, true_labels: np.ndarray, units: np.ndarray | None) -> None:
        unit_of = np.arange(len(true_labels)) if units is None else np.unique(units, return_inverse=True)[1]
        count, rng = unit_of.max() + 1, np.random.default_rng(0)
        draws = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(_REPLICATES))
        self._observed = _class_weights(true_labels, np.ones(len(true_labels)))
        self._replicates = np.array([_class_weights(true_labels, draw[unit_of]) for draw in draws], dtype=np.float32)

    def interval(self, correct: np.ndarray, cells: np.ndarray) -> Interval:
        """`correct` is (seeds, rows): the mean over a seed's cells of being right, or a difference of two such.

        `cells` counts each seed's cells. With one seed, the interval covers the test images alone.
        """
        by_seed, overall = correct @ self._observed, np.average(correct, axis=0, weights=cells)
        estimate = float(overall @ self._observed)
        replicates = self._replicates @ overall.astype(np.float32)
        if (seeds := len(cells)) > 1:
            drawn = np.random.default_rng(1).integers(seeds, size=(_REPLICATES, seeds))
            # Resampling a few seeds understates their spread, so it is widened to Student's t.
            widening = np.sqrt(seeds / (seeds - 1)) * stats.t.ppf(0.975, seeds - 1) / stats.norm.ppf(0.975)
            replicates = replicates + widening * (np.average(by_seed[drawn], axis=1, weights=cells[drawn]) - estimate)
        low, high = np.quantile(replicates, [0.025, 0.975])
        return Interval(estimate, float(low), float(high))


def _class_weights(true_labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    totals = np.bincount(true_labels, counts)
    return np.nan_to_num(ratio(counts, totals[true_labels])) / (totals > 0).sum()


def seed_interval(values: np.ndarray, seeds: np.ndarray) -> Interval:
    """Student's interval over the seeds' means, for scores that involve no test image."""
    means = np.array([values[seeds == seed].mean() for seed in np.unique(seeds)])
    half = stats.t.ppf(0.975, len(means) - 1) * stats.sem(means) if len(means) > 1 else np.nan
    return Interval(float(means.mean()), float(means.mean() - half), float(means.mean() + half))
