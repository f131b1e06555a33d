"""Ridge-penalised linear models on embeddings, fitted for all folds at once.

Arrays here have rows on their last axis, where NumPy's reductions over a few classes are quick.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.preprocessing import StandardScaler
from sklearn.utils.extmath import randomized_svd

_COMPONENTS = 256
_MOST_ROWS_FOR_AXES = 20_000
_TYPICAL_CURVATURE = 0.03  # of one row's loss in a logit; it only scales the optimiser's steps

# From (models, outputs, n) values to each row's (models, n) loss, and its slope in those values.
Loss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Probe(NamedTuple):
    """A linear classifier of embeddings."""

    slopes: np.ndarray  # (d, K)
    bias: np.ndarray  # (K,)

    def logits(self, embeddings: np.ndarray) -> np.ndarray:
        return embeddings @ self.slopes + self.bias


@dataclass(frozen=True)
class CrossFit:
    """The embeddings on their principal axes, with a model for each fold and a last one for all rows."""

    features: np.ndarray  # (components + 1, n); the last is constant
    projection: Probe  # from embeddings to the components
    fold_of: np.ndarray

    @classmethod
    def of(cls, embeddings: np.ndarray, fold_of: np.ndarray) -> "CrossFit":
        scaler = StandardScaler().fit(embeddings)
        sample = scaler.transform(embeddings[:: 1 + len(embeddings) // _MOST_ROWS_FOR_AXES])
        _, _, axes = randomized_svd(sample, min(_COMPONENTS, *sample.shape), n_iter=2, random_state=0)
        # A row has length 1 on average, so that a penalty means the same for every encoder.
        weights = (axes / scaler.scale_).T / np.sqrt(sample.shape[1])
        projection = Probe(weights.astype(np.float32), -scaler.mean_ @ weights)
        features = np.vstack([projection.logits(embeddings).T, np.ones(len(embeddings))])
        return cls(np.ascontiguousarray(features, np.float32), projection, fold_of)

    def zeros(self, outputs: int) -> np.ndarray:
        return np.zeros((self.fold_of.max() + 2, outputs, len(self.features)))

    def fit(self, loss: Loss, penalty: float, start: np.ndarray) -> np.ndarray:
        """Return (models, outputs, components + 1) weights. Model f never sees fold f."""
        seen = (self.fold_of != np.arange(len(start))[:, None]).astype(np.float32)
        # The intercept's slight penalty keeps it finite for a class that a fold lacks.
        penalties = np.append(np.full(len(self.features) - 1, penalty), 0.01)
        steps = 1 / np.sqrt(_TYPICAL_CURVATURE * np.square(self.features).sum(1) + penalties)

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            weights = scaled.reshape(start.shape) * steps
            losses, slopes = loss(self._outputs(weights))
            gradient = ((slopes * seen[:, None]).reshape(-1, seen.shape[1]) @ self.features.T).reshape(start.shape)
            value = (losses * seen).sum(dtype=float) + (penalties * weights**2).sum() / 2
            return value, ((gradient + penalties * weights) * steps).ravel()

        options = {"maxiter": 100, "ftol": 1e-5, "maxcor": 6}
        found = minimize(objective, (start / steps).ravel(), jac=True, method="L-BFGS-B", options=options)
        return found.x.reshape(start.shape) * steps

    def classify(self, likelihoods: np.ndarray, penalty: float, start: np.ndarray) -> np.ndarray:
        """Fit logits of the true class, given the (K, n) chances of each row's label under each true class."""
        single = likelihoods.astype(np.float32)

        def loss(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            losses, before, after = label_loss(logits, single)
            return losses, before - after

        return self.fit(loss, penalty, start)

    def held_out(self, weights: np.ndarray) -> np.ndarray:
        """Return (outputs, n) values, each row's from the model that never saw its fold."""
        return np.take_along_axis(self._outputs(weights), self.fold_of[None, None], 0)[0].astype(float)

    def probe(self, weights: np.ndarray) -> Probe:
        """Return the model of all rows, as one that takes the embeddings themselves."""
        slopes, intercepts = weights[-1, :, :-1].T, weights[-1, :, -1]
        return Probe(self.projection.slopes @ slopes, self.projection.bias @ slopes + intercepts)

    def _outputs(self, weights: np.ndarray) -> np.ndarray:
        flat = weights.reshape(-1, weights.shape[2]).astype(np.float32)
        return (flat @ self.features).reshape(*weights.shape[:2], -1)


def label_loss(logits: np.ndarray, likelihoods: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From (..., K, n) logits and the chance of each given label under each true class: −log of the label's chance,
    and the class probabilities before and after seeing it. Their difference is the loss's slope in the logits."""
    before = np.exp((logits - logits.max(-2, keepdims=True)).clip(min=-40))
    before /= before.sum(-2, keepdims=True)
    after = before * likelihoods
    chance = after.sum(-2, keepdims=True)
    return -np.log(chance[..., 0, :]), before, after / chance
