from collections.abc import Sequence, Set
from typing import Self

import numpy as np
import torch
from pydantic import model_validator
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div

from lnrobust.detection import THRESHOLD_HELP, Detector, DetectorSpec, Evidence, Need, Threshold
from lnrobust.strategies.base import Batch, PairOptions, Strategy
from lnrobust.study import option


def mind_targets(given_labels: np.ndarray, suspicion: np.ndarray, class_count: int) -> np.ndarray:
    """Move the share `suspicion` of each one-hot label evenly onto the other classes."""
    one_hot, share = np.eye(class_count)[given_labels], suspicion[:, None]
    return (1 - share) * one_hot + share * (1 - one_hot) / (class_count - 1)


def disagreement(first: Tensor, second: Tensor) -> Tensor:
    """KL(p₁ ‖ stop p₂) + KL(p₂ ‖ stop p₁), averaged over rows, from two networks' logits."""
    first, second = first.log_softmax(1), second.log_softmax(1)
    # kl_div(a, b) is KL(b ‖ a).
    forward = kl_div(second.detach(), first, reduction="batchmean", log_target=True)
    return forward + kl_div(first.detach(), second, reduction="batchmean", log_target=True)


class Mind(Strategy):
    """Smooth each label by as much as a detector suspects it."""

    class Options(Strategy.Options):
        detector: DetectorSpec = option("combined", "The detector whose score smooths the labels")
        threshold: Threshold = option("rate", THRESHOLD_HELP, search=(0.05, 0.95))

        @model_validator(mode="after")
        def _one_threshold(self) -> Self:
            if "threshold" in self.detector.options.model_fields_set:
                raise ValueError("set `threshold` on the strategy, which passes it to its detector.")
            return self

    targets: Tensor

    @property
    def detector(self) -> Detector:
        spec = self.options.detector
        if "threshold" not in type(spec.options).model_fields:
            return spec.build()
        return spec.component(spec.options.model_copy(update={"threshold": self.options.threshold}))

    @property
    def needs(self) -> Set[Need]:
        return self.detector.needs

    def prepare(self, evidence: Evidence) -> None:
        targets = mind_targets(evidence.given_labels, self.detector.suspicion(evidence), evidence.class_count)
        self.register_buffer("targets", torch.tensor(targets, dtype=torch.float32))

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return cross_entropy(logits, self.targets[batch.rows])


class MindCoTraining(Mind):
    """Two networks on MIND's targets, pulled toward each other's predictions."""

    class Options(PairOptions, Mind.Options):
        agreement: float = option(0.1, "λ, the weight of the two KL terms", ge=0, search=(0, 1))

    copies = 2

    def joint_loss(self, logits: Sequence[Tensor], batch: Batch) -> Tensor:
        return super().joint_loss(logits, batch) + self.options.agreement * disagreement(*logits)
