from collections.abc import Set
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from lnrobust.detection import Evidence, Need
from lnrobust.noise import TransitionMatrix, transition_array
from lnrobust.strategies.base import Batch, Strategy
from lnrobust.study import option


def forward_loss(logits: Tensor, likelihoods: Tensor) -> Tensor:
    """−log Σ_c p_c·L_c, where L_c is the chance of the row's given label if its true class is c."""
    return -(logits.log_softmax(1) + likelihoods.clamp(min=1e-30).log()).logsumexp(1).mean()


def anchor_transition(probabilities: np.ndarray, percentile: float = 97) -> np.ndarray:
    """Take each class's row from the prediction at that percentile for it. This misses a class under 3% of the rows."""
    rank = round(percentile / 100 * (len(probabilities) - 1))
    return probabilities[probabilities.argsort(0, kind="stable")[rank]]


class ForwardCorrection(Strategy):
    """Predict the true class, and score the prediction after it has passed through a transition matrix."""

    class Options(Strategy.Options):
        transition: Literal["estimated", "anchors"] | TransitionMatrix = option(
            "estimated", "From the noise estimator, from the warm-up's `anchors`, or a matrix with true classes as rows"
        )

    transition: Tensor

    @property
    def needs(self) -> Set[Need]:
        sources: dict[str, Set[Need]] = {"estimated": {"estimate"}, "anchors": {"probabilities"}}
        return sources.get(self.options.transition, set())

    def check(self, classes: tuple[str, ...]) -> None:
        if not self.needs:
            transition_array(self.options.transition, classes)

    def prepare(self, evidence: Evidence) -> None:
        match self.options.transition:
            case "estimated":
                matrix = evidence.estimate.transition
            case "anchors":
                matrix = anchor_transition(evidence.probabilities)
            case supplied:
                matrix = np.array(supplied)
        self.register_buffer("transition", torch.tensor(matrix, dtype=torch.float32))

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return forward_loss(logits, self.transition.T[batch.labels])
