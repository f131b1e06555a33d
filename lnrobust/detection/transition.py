"""How true classes turn into given labels, fitted to held-out logits.

If a share of some class is mislabelled, its wrong labels do not thin out as the images grow clearer: they level off.
Those floors identify the noise. A rare class has few clear images, so its rate and destinations are drawn toward
those of the others, by as much as the classes are seen to agree.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, log_softmax, logit, softmax

from lnrobust.detection.probe import label_loss

# Normal priors: of the mean logit of the flip rates, and SDs for the log of the logits' scale and for `tilt`.
_MEAN_RATE, _MEAN_RATE_SD, _SCALE_SD, _TILT_SD = -3.0, 2.0, 0.5, 1.0
_RATE_SPREAD = 0.3, 1.5  # bounds for the SD of the classes' rate logits
_DESTINATION_SPREAD = 0.1, 4.0  # and for that of the destinations' logits
_BARRED = -4.0  # the highest logit of a barred destination


class Observed(NamedTuple):
    labels: np.ndarray  # (n,) given
    logits: np.ndarray  # (K, n) of the true class, held out
    difficulty: np.ndarray  # (..., 1, n) how much more than others each image invites a wrong label


class Explanation(NamedTuple):
    losses: np.ndarray  # (..., n) −log of the given label's chance
    before: np.ndarray  # (K, n) the true class's probabilities, from the image
    after: np.ndarray  # (..., K, n) and from its label too
    surprise: np.ndarray  # (..., K, n) the loss's slope in each class's flip logit


@dataclass(frozen=True)
class Transition:
    """A row of class c is flipped with chance σ(rates_c + tilt·difficulty), to a label drawn from its destinations.

    `log_scale` and `bias` calibrate the logits that this was fitted to.
    """

    rates: np.ndarray  # (K,) logits
    destinations: np.ndarray  # (K, K) logits; the diagonal is unused
    tilt: np.ndarray  # (1,)
    log_scale: np.ndarray  # (1,)
    bias: np.ndarray  # (K,)
    rate_spread: float = 0.7
    destination_spread: float = 2.0
    # A class whose labels may be mostly wrong could stand for anything. This rises only with the overall rate.
    highest_rate: float = 0.5
    noisy: bool = True  # if not, no label is wrong and only the calibration counts
    barred: np.ndarray | bool = False  # (K, K) the flows that are held near 0

    @classmethod
    def start(cls, classes: int) -> Self:
        return cls(np.full(classes, -1.5), np.zeros((classes, classes)), np.zeros(1), np.zeros(1), np.zeros(classes))

    def with_flows(self, flows: np.ndarray) -> Self:
        """Start again from these (K, K) chances of each wrong label, on top of a little even noise."""
        wrong = ~np.eye(len(flows), dtype=bool)
        flows = flows + 0.05 / len(flows)
        rates = logit((flows * wrong).sum(1).clip(max=self.highest_rate))
        destinations = np.log(flows) - np.log(flows).mean(1, where=wrong, keepdims=True)
        return replace(self, rates=rates, destinations=destinations * wrong)

    @property
    def destination_shares(self) -> np.ndarray:
        return softmax(np.where(np.eye(len(self.rates), dtype=bool), -np.inf, self.destinations), axis=1)

    def matrix(self, rates: np.ndarray) -> np.ndarray:
        """Return the (K, K) transition matrix at these (K,) chances of a flip."""
        return np.diag(1 - rates) + rates[:, None] * self.destination_shares

    def calibrated(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(self.log_scale) * logits + self.bias[:, None]

    def flip_chances(self, difficulty: np.ndarray) -> np.ndarray:
        """Return (..., K, n) chances of a flip, by true class, from (..., 1, n) difficulties."""
        return expit((self.rates[:, None] + self.tilt * difficulty).clip(-20, 20)) * self.noisy

    def likelihoods(self, labels: np.ndarray, flips: np.ndarray) -> np.ndarray:
        """Return the (..., K, n) chances of each row's given label, by true class."""
        return np.where(_is_given(labels, len(self.rates)), 1 - flips, flips * self.destination_shares[:, labels])

    def explain(self, observed: Observed) -> Explanation:
        flips = self.flip_chances(observed.difficulty)
        losses, before, after = label_loss(self.calibrated(observed.logits), self.likelihoods(observed.labels, flips))
        return Explanation(losses, before, after, after * (flips - ~_is_given(observed.labels, len(self.rates))))

    @property
    def vector(self) -> np.ndarray:
        return np.concatenate([self.rates, self.bias, self.tilt, self.log_scale, self.destinations.ravel()])

    def at(self, vector: np.ndarray) -> Self:
        classes = len(self.rates)
        rates, bias, tilt, scale, rest = np.split(vector, np.cumsum([classes, classes, 1, 1]))
        return replace(self, rates=rates, bias=bias, tilt=tilt, log_scale=scale, destinations=rest.reshape(classes, -1))

    def cost(self, observed: Observed) -> tuple[float, np.ndarray]:
        """Return the negative log posterior, and its gradient in `vector`."""
        losses, before, after, surprise = self.explain(observed)
        moved, (penalty, pull) = _by_other_label(after, observed.labels), self._prior()
        slopes = [
            surprise.sum(1),
            (before - after).sum(1),
            [(surprise * observed.difficulty).sum()],
            np.exp(self.log_scale) * ((before - after) * observed.logits).sum(),
            (moved.sum(1, keepdims=True) * self.destination_shares - moved).ravel(),
        ]
        return losses.sum() + penalty, np.concatenate(slopes) + pull

    def fitted(self, observed: Observed) -> Self:
        """Maximise the posterior, then judge anew how much the classes differ."""
        classes = len(self.rates)
        # Each class's parameters move in steps that suit its size.
        sizes = 1 + 0.1 * np.bincount(observed.labels, minlength=classes)
        of_destinations = np.repeat(sizes / classes, classes) + self.destination_spread**-2
        shared = sizes.sum() * observed.difficulty.var() + 1, sizes.sum()
        steps = np.concatenate([sizes, sizes, shared, of_destinations]) ** -0.5

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.at(scaled * steps).cost(observed)
            return value, gradient * steps

        start = replace(self, bias=0 * self.bias, log_scale=0 * self.log_scale).vector / steps
        bounds = Bounds(np.full(len(start), -np.inf), np.full(len(start), np.inf))
        bounds.ub[:classes] = logit(self.highest_rate) / steps[:classes]
        bounds.lb[2 * classes] = 0  # a negative tilt would only be cross-fitting's own slight anticorrelation
        ceilings = np.where(self.barred, _BARRED, np.full_like(self.destinations, np.inf)).ravel()
        bounds.ub[-len(ceilings) :] = ceilings / steps[-len(ceilings) :]
        options = {"maxiter": 150, "ftol": 1e-7}
        found = minimize(objective, start, jac=True, bounds=bounds, method="L-BFGS-B", options=options)
        return self.at(found.x * steps)._with_spreads(observed)

    def _prior(self) -> tuple[float, np.ndarray]:
        """Return the negative log prior, and its gradient."""
        mean = self.rates.mean()
        level = (mean - _MEAN_RATE) / _MEAN_RATE_SD
        offsets = [self.rates - mean, self.bias, self.tilt, self.log_scale, self.destinations.ravel()]
        spreads = [self.rate_spread, 5.0, _TILT_SD, _SCALE_SD, self.destination_spread]
        pulls = [offset / spread**2 for offset, spread in zip(offsets, spreads, strict=True)]
        penalty = (np.concatenate(offsets) @ np.concatenate(pulls) + level**2) / 2
        pulls[0] = pulls[0] + level / _MEAN_RATE_SD / len(self.rates)
        return penalty, np.concatenate(pulls)

    def _with_spreads(self, observed: Observed) -> Self:
        """A parameter's information is taken as the sum of its rows' squared slopes."""
        _, before, after, surprise = self.explain(observed)
        shares, moved = self.destination_shares, _by_other_label(after**2, observed.labels)
        information = moved * (1 - 2 * shares) + moved.sum(1, keepdims=True) * shares**2
        return replace(
            self,
            highest_rate=float(np.clip(expit(self.rates) @ before.mean(1) + 0.06, 0.5, 0.9)),
            rate_spread=_spread(self.rates - self.rates.mean(), (surprise**2).sum(1), self.rate_spread, _RATE_SPREAD),
            destination_spread=_spread(self.destinations, information, self.destination_spread, _DESTINATION_SPREAD),
        )


def anchor_flows(observed: Observed) -> np.ndarray:
    """Return the labels' shares among each class's clearest images, a tenth as many as bear its label."""
    classes = len(observed.logits)
    counts, flows = np.bincount(observed.labels, minlength=classes), []
    for count, likeness in zip(counts, log_softmax(observed.logits, axis=0), strict=True):
        anchors = observed.labels[np.argsort(-likeness, kind="stable")[: 1 + count // 10]]
        flows.append(np.bincount(anchors, minlength=classes) / (len(anchors) + 5))
    return np.array(flows)


def _is_given(labels: np.ndarray, classes: int) -> np.ndarray:
    return labels == np.arange(classes)[:, None]


def _by_other_label(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Sum (K, n) values to (K, K), by true class and given label, with 0 where those agree."""
    return np.array([np.bincount(labels, row, len(values)) for row in values]) * (1 - np.eye(len(values)))


def _spread(offsets: np.ndarray, information: np.ndarray, spread: float, bounds: tuple[float, float]) -> float:
    """MacKay's update of a prior's SD: the squared offsets, over the number that the data determine."""
    determined = (information / (information + spread**-2)).sum()
    return float(np.clip(np.sqrt((offsets**2).sum() / max(determined, 1e-9)), *bounds))
