"""Tests on complete blocks and on AUCs, and intervals for shares."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from lnrobust.metrics import placements

ALPHA = 0.05
# With five blocks no two-sided signed-rank test can reach 0.05.
FEWEST_BLOCKS = 6


def proportion(hits: np.ndarray, units: np.ndarray) -> tuple[float, float, float]:
    """Return the share of hits and its Wilson interval. Rows of one unit that agree count for fewer."""
    if not len(hits):
        return np.nan, np.nan, np.nan
    share, unit_of_row = hits.mean(), np.unique(units, return_inverse=True)[1]
    clustered = np.square(np.bincount(unit_of_row, hits - share)).sum()
    # With all rows alike nothing shows how much a unit's rows agree, so each unit counts once.
    effective = min(len(hits), len(hits) ** 2 * share * (1 - share) / clustered) if clustered else unit_of_row.max() + 1
    low, high = proportion_confint(share * effective, effective, ALPHA, "wilson")
    return float(share), float(low), float(high)


def with_interval(name: str, hits: np.ndarray, units: np.ndarray) -> dict[str, float]:
    """`proportion`, as three columns of a table."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), proportion(hits, units), strict=True))


def by_class(classes: Sequence[str], true: np.ndarray, called: np.ndarray, units: np.ndarray) -> pd.DataFrame:
    """The sensitivity and specificity of `called` for each class against the rest."""
    rows = []
    for label, name in enumerate(classes):
        positive = true == label
        correct, row = (called == label) == positive, {"class": name, "n": int(positive.sum())}
        for score, among in {"sensitivity": positive, "specificity": ~positive}.items():
            row |= with_interval(score, correct[among], units[among])
        rows.append(row)
    return pd.DataFrame(rows)


def mean_ranks(scores: np.ndarray) -> np.ndarray:
    """Rank the arms within each row of (blocks, arms) scores. Rank 1 is the highest score; ties share ranks."""
    return stats.rankdata(-scores.round(12), axis=1).mean(0)


def friedman(scores: np.ndarray) -> tuple[float, float]:
    """Return χ² and p for three or more arms. Where every block is one tie, nothing differs."""
    scores = scores.round(12)
    if not np.ptp(scores, axis=1).any():
        return 0.0, 1.0
    result = stats.friedmanchisquare(*scores.T)
    return float(result.statistic), float(result.pvalue)


def critical_difference(arms: int, blocks: int) -> float:
    """Nemenyi's: two mean ranks that lie further apart than this differ at `ALPHA`."""
    quantile = stats.studentized_range.ppf(1 - ALPHA, arms, np.inf) / np.sqrt(2)
    return float(quantile * np.sqrt(arms * (arms + 1) / (6 * blocks)))


def wilcoxon(differences: np.ndarray) -> float:
    """Return the two-sided signed-rank p, or NaN where there are too few blocks for one."""
    if len(differences) < FEWEST_BLOCKS:
        return np.nan
    differences = differences.round(12)
    return float(stats.wilcoxon(differences).pvalue) if differences.any() else 1.0


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust the p-values that exist, as one family."""
    adjusted, known = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    if known.any():
        adjusted[known] = multipletests(p_values[known], method="holm")[1]
    return adjusted


def hanley_mcneil(auc: float, positives: int, negatives: int) -> float:
    """The standard error of one AUC."""
    q1, q2 = auc / (2 - auc), 2 * auc**2 / (1 + auc)
    variance = auc * (1 - auc) + (positives - 1) * (q1 - auc**2) + (negatives - 1) * (q2 - auc**2)
    return float(np.sqrt(max(variance, 0) / (positives * negatives)))


def two_sided_p(difference: float, error: float, freedom: float = np.inf) -> float:
    if error == 0:
        return float(difference == 0)
    return float(2 * stats.t.sf(abs(difference) / error, freedom))


class AucChange(NamedTuple):
    """The change in mean AUC between two sets of models on the same test images and seeds."""

    change: float
    image_error: float  # DeLong's standard error, which takes the models as fixed
    seed_error: float  # NaN with one seed
    seeds: int

    @property
    def error(self) -> float:
        return float(np.hypot(self.image_error, self.seed_error))

    @property
    def freedom(self) -> float:
        """Satterthwaite's degrees of freedom for `error`."""
        return (self.seeds - 1) * (self.error / self.seed_error) ** 4 if self.seed_error else np.inf

    def detectable(self, tests: int) -> float:
        """The smallest true change found with 80% power, at the strictest of Holm's levels."""
        return float((stats.t.ppf(1 - ALPHA / 2 / tests, self.freedom) + stats.t.ppf(0.8, self.freedom)) * self.error)


def auc_change(positive: np.ndarray, after: np.ndarray, before: np.ndarray) -> AucChange:
    """Compare (seeds, rows) scores by DeLong's method, with each row's placement averaged over the seeds."""

    def change(rows: np.ndarray) -> np.ndarray:
        pairs = zip(after, before, strict=True)
        return np.array([placements(new[rows], new[~rows]) - placements(old[rows], old[~rows]) for new, old in pairs])

    of_positives, of_negatives = change(positive), change(~positive)
    variance = sum(side.mean(0).var(ddof=1) / side.shape[1] for side in (of_positives, of_negatives))
    by_seed = of_positives.mean(1)
    seed_error = stats.sem(by_seed) if len(by_seed) > 1 else np.nan
    return AucChange(float(by_seed.mean()), float(np.sqrt(variance)), float(seed_error), len(by_seed))
