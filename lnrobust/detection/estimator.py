"""The noise estimator: from embeddings and given labels to the true classes, and the noise that hides them.

It alternates between a probe that is forward-corrected for the noise, and a model of the noise that is fitted to the
probe's held-out logits. Fitting both to the same rows would drift to no noise at all, since the probe can then
explain wrong labels away.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from lnrobust.data import folds
from lnrobust.detection.evidence import Evidence
from lnrobust.detection.probe import CrossFit, Probe
from lnrobust.detection.transition import Observed, Transition, anchor_flows

# Raise this when the estimator's results change, so that stored cells that read them are run again.
REVISION = 2

_FOLDS, _LAST_ROUNDS = 5, 2
_FIRST_PENALTY, _PENALTY_STEP, _MOST_PENALTY_STEPS = 0.3, 2.5, 4
_DIFFICULTY_PENALTY = 1.0
_LEAST_GAIN = 1.92  # in held-out log-likelihood: a likelihood-ratio test of `tilt` at 5%
_SWAP = 0.15  # the share that flows each way, above which two classes seem to swap
_BARRED_ROUNDS = 3


@dataclass(frozen=True)
class NoiseEstimate:
    given_labels: np.ndarray
    probabilities: np.ndarray  # (n, K) of the true class from the image alone, by a probe that never saw its unit
    likelihoods: np.ndarray  # (n, K) the chance of the row's given label under each true class
    transition: np.ndarray  # (K, K), true classes as rows
    probe: Probe  # of the true class, fitted to all rows

    @property
    def posterior(self) -> np.ndarray:
        """(n, K) probabilities of the true class, from the image and its given label together."""
        joint = self.probabilities * self.likelihoods
        return joint / joint.sum(1, keepdims=True)

    @property
    def error_probability(self) -> np.ndarray:
        return 1 - self.posterior[np.arange(len(self.given_labels)), self.given_labels]

    @property
    def rate(self) -> float:
        return float(self.error_probability.mean())


def estimate_noise(evidence: Evidence, *, correct: bool = True) -> NoiseEstimate:
    """Estimate from the embeddings. Without `correct` it is the same probe, with every label taken as true."""
    labels, classes = evidence.given_labels, evidence.class_count
    linear = CrossFit.of(evidence.embeddings, folds(labels, evidence.units, _FOLDS, evidence.seed))
    noise, difficulty = replace(Transition.start(classes), noisy=correct), np.zeros((1, len(labels)))
    fit = _Round(linear, labels, difficulty, noise, linear.zeros(classes), _FIRST_PENALTY).again()
    if not correct:
        return fit.with_best_penalty().estimate()
    even = fit.with_best_start().without_swaps()
    uneven = even.with_difficulty()
    # Without clear evidence for it, a difficulty feeds on itself and turns the classes' overlap into noise.
    is_uneven = even.loss - uneven.loss > _LEAST_GAIN
    fit = (uneven if is_uneven else even).with_best_penalty()
    for _ in range(_LAST_ROUNDS):
        fit = (fit.with_difficulty() if is_uneven else fit).again()
    return fit.estimate()


@dataclass(frozen=True)
class _Round:
    """A probe, and the noise that was fitted to its held-out logits."""

    linear: CrossFit
    labels: np.ndarray
    difficulty: np.ndarray
    noise: Transition
    weights: np.ndarray
    penalty: float

    @cached_property
    def observed(self) -> Observed:
        return Observed(self.labels, self.linear.held_out(self.weights), self.difficulty)

    @cached_property
    def loss(self) -> float:
        return self.noise.explain(self.observed).losses.sum()

    @property
    def likelihoods(self) -> np.ndarray:
        return self.noise.likelihoods(self.labels, self.noise.flip_chances(self.difficulty))

    def again(self, factor: float = 1) -> Self:
        """Refit the probe, with `factor` times the penalty, and then the noise."""
        penalty = factor * self.penalty
        weights = self.linear.classify(self.likelihoods, penalty, self.weights)
        return replace(self, weights=weights, penalty=penalty)._settled()

    def with_best_start(self) -> Self:
        """Go on both from here and from a guess, and keep what explains held-out labels better.

        Where one class floods another's label, the rounds can settle on two copies of that class that swap labels.
        The guess lets labels flow one way only, toward the rarer label.
        """
        counts = np.bincount(self.labels, minlength=len(self.noise.rates))
        guess = Transition.start(len(counts)).with_flows(anchor_flows(self.observed) * (counts[:, None] > counts))
        return min((start.again().again() for start in (self, replace(self, noise=guess))), key=lambda end: end.loss)

    def without_swaps(self) -> Self:
        """Where two classes seem to swap many labels, the rarer may be a mere copy of the other.

        Start afresh from the commoner one's flow alone, with the way back barred for a while, and keep the better end.
        """
        matrix, shares = self.noise.matrix(expit(self.noise.rates)), self.noise.explain(self.observed).before.mean(1)
        barred = (np.minimum(matrix, matrix.T) > _SWAP) & (shares[:, None] < shares)
        if not barred.any():
            return self
        one_way = replace(self.noise.with_flows(matrix * barred.T), barred=barred)
        tried = replace(self, noise=one_way, weights=0 * self.weights)
        for _ in range(_BARRED_ROUNDS):
            tried = tried.again()
        tried = replace(tried, noise=replace(tried.noise, barred=False)).again()
        return min(self.again(), tried, key=lambda end: end.loss)

    def with_best_penalty(self) -> Self:
        """Step the penalty up, or else down, for as long as held-out labels are explained better."""
        best = start = self.again()
        for factor in (_PENALTY_STEP, 1 / _PENALTY_STEP):
            for _ in range(_MOST_PENALTY_STEPS):
                if (tried := best.again(factor)).loss >= best.loss:
                    break
                best = tried
            if best is not start:
                break
        return best

    def with_difficulty(self) -> Self:
        """Learn which images are mislabelled more often. Where that does not hold up out of fold, `tilt` falls to 0."""
        noise = replace(self.noise, tilt=np.ones(1))

        def loss(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            explained = noise.explain(self.observed._replace(difficulty=values))
            return explained.losses, explained.surprise.sum(1, keepdims=True).astype(np.float32)

        difficulty = self.linear.held_out(self.linear.fit(loss, _DIFFICULTY_PENALTY, self.linear.zeros(1)))
        return replace(self, difficulty=difficulty - difficulty.mean())._settled()

    def estimate(self) -> NoiseEstimate:
        noise, probabilities = self.noise, self.noise.explain(self.observed).before
        rates = (noise.flip_chances(self.difficulty) * probabilities).sum(1) / probabilities.sum(1)
        probe, scale = self.linear.probe(self.weights), np.exp(noise.log_scale)
        calibrated = Probe(probe.slopes * scale, probe.bias * scale + noise.bias)
        return NoiseEstimate(self.labels, probabilities.T, self.likelihoods.T, noise.matrix(rates), calibrated)

    def _settled(self) -> Self:
        return replace(self, noise=self.noise.fitted(self.observed))
