import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from lnrobust.detection import Evidence
from lnrobust.strategies.base import Batch, Strategy
from lnrobust.study import option


def early_learning_penalty(probabilities: Tensor, targets: Tensor) -> Tensor:
    """log(1 − ⟨t, p⟩), averaged over rows. The floor keeps it finite once both are certain."""
    return (1 - (targets * probabilities).sum(1)).clamp(min=1e-4).log().mean()


class EarlyLearningRegularisation(Strategy):
    """Cross-entropy, with a pull toward each row's own earlier predictions, from before labels were memorised."""

    class Options(Strategy.Options):
        strength: float = option(3, "λ, the weight of the pull", ge=0, search=(0.5, 10))
        momentum: float = option(0.7, "β, the share of a row's target that stays", ge=0, lt=1, search=(0.5, 0.95))

    targets: Tensor

    def prepare(self, evidence: Evidence) -> None:
        self.register_buffer("targets", torch.zeros(len(evidence.given_labels), evidence.class_count))

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        probabilities = logits.softmax(1)
        self.targets[batch.rows] = targets = probabilities.detach().lerp(
            self.targets[batch.rows], self.options.momentum
        )
        penalty = early_learning_penalty(probabilities, targets)
        return cross_entropy(logits, batch.labels) + self.options.strength * penalty
