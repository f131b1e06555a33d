import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from lnrobust.detection import Evidence
from lnrobust.strategies.base import Batch, Strategy
from lnrobust.study import option


def class_targets(given_labels: np.ndarray, probabilities: np.ndarray, mix: float) -> np.ndarray:
    """Return a (K, K) target per given label: its one-hot vector, mixed with its rows' mean prediction."""
    targets = np.eye(probabilities.shape[1])
    for label in np.unique(given_labels):
        targets[label] = (1 - mix) * targets[label] + mix * probabilities[given_labels == label].mean(0)
    return targets


class ClassSoftening(Strategy):
    """Soften each label toward the warm-up's mean prediction for that label. This is not forward correction."""

    class Options(Strategy.Options):
        mix: float = option(0.3, "Weight of the mean prediction", ge=0, le=1, search=(0, 0.6))

    needs = frozenset({"probabilities"})
    targets: Tensor

    def prepare(self, evidence: Evidence) -> None:
        targets = class_targets(evidence.given_labels, evidence.probabilities, self.options.mix)
        self.register_buffer("targets", torch.tensor(targets, dtype=torch.float32))

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return cross_entropy(logits, self.targets[batch.labels])
