"""A trained model: its networks, perhaps a probe beside them, and the rule that turns their votes into a decision."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax
from torch import nn

from lnrobust.data import Images
from lnrobust.detection import NoiseEstimate, Probe
from lnrobust.detection.probe import label_loss
from lnrobust.networks import Encoder, Network
from lnrobust.study import Recipe
from lnrobust.training.classifier import predict
from lnrobust.training.datamodule import Labelled
from lnrobust.training.embedding import embeddings
from lnrobust.training.inputs import Inputs
from lnrobust.training.transforms import mirror_axes

_WEIGHT_SD = 0.15  # of the prior that holds the voters' weights near a half where validation rows are few


def encoder_of(recipe: Recipe) -> Encoder:
    return Encoder(recipe.encoder, recipe.encoder_size)


@dataclass(frozen=True)
class Model:
    """Its probabilities are the softmax of `shift` plus the voters' weighted log-probabilities."""

    network: Network
    recipe: Recipe
    classifiers: list[nn.Module]  # their mean is the first voter
    device: torch.device
    probe: Probe | None = None  # the second voter
    weights: np.ndarray = field(default_factory=lambda: np.ones(1))
    shift: np.ndarray = field(default_factory=lambda: np.zeros(1))

    def predict(self, images: Images) -> np.ndarray:
        """Return (n, K) probabilities."""
        return softmax(np.tensordot(self.weights, self._votes(images), 1) + self.shift, axis=1)

    def decided(self, balanced: bool, train: Labelled, val: Labelled | None, partner: NoiseEstimate | None) -> Self:
        """Let a partner's probe vote, weighted by the validation labels; and divide by the prior if `balanced`.

        A voter's prior is its mean prediction on the training images. So it is that of the given labels for a plain
        model, and the estimated true one for a model that corrects noise.
        """
        model = replace(self, probe=partner.probe if partner else None)
        votes = model._votes(train.images)
        # One more row of each class keeps a class that is hardly ever predicted from being magnified without bound.
        priors = np.logaddexp(logsumexp(votes, axis=1), 0) - np.log(len(train.labels))
        priors[:, np.bincount(train.labels, minlength=votes.shape[2]) == 0] = 0  # nothing was learnt of these
        weights, prior = model.weights, priors[0]
        if partner and val:
            prior = np.log(partner.posterior.sum(0) + 1)
            evidence = model._votes(val.images) - priors[:, None]
            weights = voter_weights(evidence, prior, partner.transition[:, val.labels])
        return replace(model, weights=weights, shift=(0 if balanced else prior) - weights @ priors)

    def _votes(self, images: Images) -> np.ndarray:
        """Return (voters, n, K) log-probabilities. A row's do not depend on the other rows."""
        recipe, inputs = self.recipe, Inputs(images, self.network, self.recipe.precision, self.device)
        views = mirror_axes(recipe.augment) if recipe.average_flips and recipe.augment and inputs.are_images else [[]]
        each = [
            predict(self.classifiers, (batch.flip(axes) for batch in inputs.in_order(recipe.batch_size, padded=True)))
            for axes in views
        ]
        votes = [np.log(np.mean(each, axis=(0, 1))[: len(images)].clip(min=1e-300))]
        if self.probe:
            features = embeddings(images, encoder_of(recipe), recipe.precision, self.device)
            votes.append(log_softmax(self.probe.logits(features), axis=1))
        return np.stack(votes)


def voter_weights(evidence: np.ndarray, log_prior: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    """Weigh (voters, n, K) log ratios to explain noisy labels, whose chances by true class are (K, n) `likelihoods`."""
    even = np.full(len(evidence), 1 / len(evidence))

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        losses, before, after = label_loss((np.tensordot(weights, evidence, 1) + log_prior).T, likelihoods)
        pull = (weights - even) / _WEIGHT_SD**2
        return losses.sum() + pull @ (weights - even) / 2, np.tensordot(evidence, (before - after).T) + pull

    return minimize(objective, even, jac=True, bounds=[(0.01, None)] * len(even)).x
