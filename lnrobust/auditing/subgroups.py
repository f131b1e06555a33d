"""Does one patient group get some label by mistake more often than the others do?

For one label, a row of group g is truly of that class with chance s = σ(a·z + b_g), where z is the held-out logit.
It bears the label with chance s·(1 − λ_g) + (1 − s)·ρ. The intercept b_g takes up a real difference in prevalence,
which fades in the images that clearly show another class; mislabelling does not. Some classes are taken for the label
more often than others, and groups differ in their mix, so ρ = 1 − exp(−u_g·h) has the row's usual hazard h as a base.
The test is of equal u.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, logit
from statsmodels.stats.proportion import proportion_confint

from lnrobust.analysis.statistics import ALPHA, holm
from lnrobust.data import Split
from lnrobust.detection import NoiseEstimate

ALERT_BELOW = 0.01  # of the corrected p-value; the model is never exact, so this is stricter than usual
LEAST_EXCESS = 0.05
FEWEST_UNITS = 20  # of other classes, within the group and outside it

COLUMNS = ["attribute", "group", "label", "images", "estimated_rate", "low", "high", "rate_elsewhere", "p_value"]
_BASE_HAZARD = 0.03  # keeps a flow that is estimated at nearly 0 from being beyond the reach of u
_PREVALENCE_ROUNDS = 30
_PRIOR_SD = 10.0  # only keeps a perfect separation finite


class Excess(NamedTuple):
    rate: float  # P(the label | truly another class, the group)
    error: float  # its standard error
    eligible: float  # the expected number of the group's images that are truly of another class
    rate_elsewhere: float  # what the group's images would get at the others' level of mislabelling
    p_value: float  # one-sided


def subgroup_tests(rows: Split, estimate: NoiseEstimate) -> pd.DataFrame:
    """Test each group against all others, for each label. Intervals and p-values allow for the number of tests."""
    units, found = rows.unit_numbers, []
    for attribute, groups in rows.attributes.items():
        shifted = _at_own_prevalence(estimate, groups.cat.codes.to_numpy())
        for label in np.unique(rows.labels):
            other = rows.labels != label
            for group in groups.cat.categories:
                inside = (groups == group).to_numpy()
                if min(len(np.unique(units[other & side])) for side in (inside, ~inside)) >= FEWEST_UNITS:
                    excess = _Mixture.of(shifted, label, inside).excess(units)
                    found.append((attribute, group, rows.classes[label], int(inside.sum()), *excess))
    frame = pd.DataFrame(found, columns=[*COLUMNS[:5], "error", "count", *COLUMNS[-2:]])
    rate, error, count = (frame[name].to_numpy(float) for name in ("estimated_rate", "error", "count"))
    level = ALPHA / max(1, len(frame))
    # Near 0 the standard error vanishes, so the interval is never narrower than if the true classes were known.
    reach, (low, high) = stats.norm.isf(level / 2) * error, proportion_confint(rate * count, count, level, "wilson")
    frame["low"], frame["high"] = np.minimum(rate - reach, low).clip(0, 1), np.maximum(rate + reach, high).clip(0, 1)
    frame["p_value"] = holm(frame["p_value"].to_numpy(float))
    alert = (frame["p_value"] < ALERT_BELOW) & (frame["estimated_rate"] - frame["rate_elsewhere"] >= LEAST_EXCESS)
    return frame[COLUMNS].assign(alert=alert).sort_values("p_value", kind="stable", ignore_index=True)


def _at_own_prevalence(estimate: NoiseEstimate, groups: np.ndarray) -> NoiseEstimate:
    """Rescale each group's class probabilities until they expect as many of a class as its labels show."""
    members = groups == np.unique(groups)[:, None]
    probabilities, likelihoods = estimate.probabilities, estimate.transition[:, estimate.given_labels].T
    for _ in range(_PREVALENCE_ROUNDS):
        posterior = replace(estimate, probabilities=probabilities, likelihoods=likelihoods).posterior
        probabilities = probabilities * (members.T @ ((members @ posterior + 1) / (members @ probabilities + 1)))
        probabilities /= probabilities.sum(1, keepdims=True)
    return replace(estimate, probabilities=probabilities)


@dataclass(frozen=True)
class _Mixture:
    """Its parameters are a, then b, λ and u, each first for the other groups and then for this one."""

    labelled: np.ndarray
    logits: np.ndarray
    hazard: np.ndarray
    sides: np.ndarray  # (2, n): outside the group, and inside it
    one_level: bool = False  # the null hypothesis: both take the first u

    @classmethod
    def of(cls, estimate: NoiseEstimate, label: int, inside: np.ndarray) -> "_Mixture":
        own, others = estimate.probabilities[:, label], np.delete(estimate.probabilities, label, 1)
        usual = others @ np.delete(estimate.transition[:, label], label) / others.sum(1)
        hazard = _BASE_HAZARD - np.log1p(-usual)
        return cls(estimate.given_labels == label, logit(own.clip(1e-9, 1 - 1e-9)), hazard, np.stack([~inside, inside]))

    def excess(self, units: np.ndarray) -> Excess:
        null, null_loss = replace(self, one_level=True)._fit(np.array([1, 0, 0, 0.05, 0.05, 0.5, 0.5]))
        null[-1] = null[-2]
        best, loss = self._fit(null)
        chance, slopes, truly = self._chance(best)
        spread = np.sqrt(chance * (1 - chance))
        covariance = np.linalg.inv((slopes / spread) @ (slopes / spread).T + np.eye(len(best)) / _PRIOR_SD**2)
        # Rows of one patient that err together count once (Rao and Scott's correction).
        influence = (covariance[-1] - covariance[-2]) @ slopes * (self.labelled - chance) / spread**2
        clustering = max(1, np.square(np.bincount(units, influence)).sum() / (np.square(influence).sum() + 1e-300))

        count = (1 - truly) @ self.sides[1]
        weights = (1 - truly) * self.sides[1] / count
        elsewhere, rate = (weights @ -np.expm1(-level * self.hazard) for level in best[-2:])
        error = weights @ (self.hazard * np.exp(-best[-1] * self.hazard)) * np.sqrt(covariance[-1, -1] * clustering)
        score = np.sign(rate - elsewhere) * np.sqrt(2 * max(0, null_loss - loss) / clustering)
        return Excess(rate, error, count, elsewhere, stats.norm.sf(score))

    def _chance(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's chance of the label, its (7, n) slopes, and the chance that it truly is of the class."""
        sides = self.sides
        levels = np.array([[1], [0]]) * np.ones(sides.shape[1]) if self.one_level else sides
        truly, kept = expit(values[0] * self.logits + values[1:3] @ sides), 1 - values[3:5] @ sides
        spared = np.exp(-(values[5:] @ levels) * self.hazard)
        in_logit = truly * (1 - truly) * (kept - 1 + spared)
        slopes = np.vstack(
            [in_logit * self.logits, in_logit * sides, -truly * sides, (1 - truly) * spared * self.hazard * levels]
        )
        return (truly * kept + (1 - truly) * (1 - spared)).clip(1e-9, 1 - 1e-9), slopes, truly

    def _fit(self, start: np.ndarray) -> tuple[np.ndarray, float]:
        chance, slopes, _ = self._chance(start)
        steps = 1 / np.sqrt((slopes**2 / (chance * (1 - chance) + 0.01)).sum(1) + 1)

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            values = scaled * steps
            chance, slopes, _ = self._chance(values)
            pull = np.append(values[:3], np.zeros(4)) / _PRIOR_SD**2
            loss = -np.log(np.where(self.labelled, chance, 1 - chance)).sum() + pull @ values / 2
            return loss, (slopes @ ((chance - self.labelled) / (chance * (1 - chance))) + pull) * steps

        bounds = np.array([(0.1, 10), *[(-15, 15)] * 2, *[(1e-4, 0.8)] * 2, *[(1e-3, 100)] * 2]) / steps[:, None]
        found = minimize(objective, start / steps, jac=True, bounds=bounds, method="L-BFGS-B")
        return found.x * steps, found.fun
