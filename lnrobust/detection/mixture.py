"""The loss mixture, and the regressions that are fitted to its pseudo-labels."""

from collections.abc import Set
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler

from lnrobust.data import folds
from lnrobust.detection.base import Detector, most_suspect
from lnrobust.detection.evidence import Evidence, Need, Rate, rate_needs
from lnrobust.study import option

Threshold = Annotated[float, Field(gt=0, lt=1)] | Literal["rate", "estimated"]
THRESHOLD_HELP = "The pseudo-labels' posterior cut-off; or the top rows, by the expected `rate` or the `estimated` one"
_RATES: dict[Threshold | None, Rate] = {"rate": "expected", "estimated": "estimated"}


def log_loss(evidence: Evidence) -> np.ndarray:
    """The logarithm of each row's out-of-fold cross-entropy."""
    return np.log(-np.log(evidence.given_probability.clip(1e-12, 1 - 1e-7)))


def mixture_posterior(values: np.ndarray, seed: int) -> np.ndarray:
    """Posterior of the higher-mean of two Gaussians. Identical values have no such component."""
    if np.ptp(values) < 1e-9:
        return np.zeros(len(values))
    mixture = GaussianMixture(2, random_state=seed).fit(values[:, None])
    return mixture.predict_proba(values[:, None])[:, mixture.means_.argmax()]


def pseudo_labels(posterior: np.ndarray, threshold: Threshold, evidence: Evidence) -> np.ndarray:
    if isinstance(threshold, str):
        return most_suspect(evidence.rate(_RATES[threshold]), posterior, log_loss(evidence))
    return posterior >= threshold


def _mixture_needs(threshold: Threshold | None) -> set[Need]:
    return {"probabilities", *rate_needs(_RATES.get(threshold, 0))}


class LossMixture(Detector):
    """Posterior of the higher-mean component of a two-component mixture on log loss."""

    class Options(Detector.Options):
        threshold: Threshold | None = option(None, "Scores under this cut-off, or outside the top `rate`, become 0")

    @property
    def needs(self) -> Set[Need]:
        return _mixture_needs(self.options.threshold)

    def score(self, evidence: Evidence) -> np.ndarray:
        posterior = mixture_posterior(log_loss(evidence), evidence.seed)
        if self.options.threshold is None:
            return posterior
        return posterior * pseudo_labels(posterior, self.options.threshold, evidence)


class Covariates(Detector):
    """Logistic regression from image statistics to the loss mixture's pseudo-labels."""

    class Options(Detector.Options):
        threshold: Threshold = option("rate", THRESHOLD_HELP, search=(0.05, 0.95))
        cross_fit: bool = option(False, "Score each of five folds with a regression fitted to the others")
        attributes: bool = option(False, "Add the study's clinical attributes to the features")

    @property
    def needs(self) -> Set[Need]:
        features: set[Need] = {"covariates", "attributes"} if self.options.attributes else {"covariates"}
        return features | _mixture_needs(self.options.threshold)

    def features(self, evidence: Evidence) -> list[np.ndarray]:
        return [evidence.covariates, evidence.attributes] if self.options.attributes else [evidence.covariates]

    def score(self, evidence: Evidence) -> np.ndarray:
        posterior = mixture_posterior(log_loss(evidence), evidence.seed)
        suspects = pseudo_labels(posterior, self.options.threshold, evidence)
        features = np.column_stack(self.features(evidence))
        if not self.options.cross_fit:
            return _regress(features, suspects, features)
        scores, fold_of = np.zeros(len(suspects)), folds(suspects.astype(int), evidence.units, 5, evidence.seed)
        for held_out in (fold_of == fold for fold in np.unique(fold_of)):
            scores[held_out] = _regress(features[~held_out], suspects[~held_out], features[held_out])
        return scores


class Combined(Covariates):
    """`covariates`, with log loss and the given label's probability as further features."""

    def features(self, evidence: Evidence) -> list[np.ndarray]:
        return [*super().features(evidence), log_loss(evidence), evidence.given_probability]


def _regress(features: np.ndarray, suspects: np.ndarray, queries: np.ndarray) -> np.ndarray:
    if suspects.all() or not suspects.any():
        return np.full(len(queries), float(suspects.any()))
    scaler = StandardScaler().fit(features)
    regression = LogisticRegression(max_iter=500).fit(scaler.transform(features), suspects)
    return regression.predict_proba(scaler.transform(queries))[:, 1]
