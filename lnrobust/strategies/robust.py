from collections.abc import Mapping, Set
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from lnrobust.detection import Evidence, Need, estimate_noise
from lnrobust.strategies.base import DECISION_HELP, Batch, Decision, Strategy
from lnrobust.strategies.forward import forward_loss
from lnrobust.study import option


class Robust(Strategy):
    """Recommended: a small network and a probe on pretrained features, both corrected for the estimated noise."""

    class Options(Strategy.Options):
        decision: Decision = option("balanced", DECISION_HELP)
        correction: Literal["estimated", "none"] = option(
            "estimated", "`none` is the fair control: the same networks, recipe and decision, with no noise handling"
        )

    own_network = "four-block"
    own_recipe: ClassVar[Mapping[str, Any]] = {
        "epochs": 24,
        "batch_size": 128,
        "optimizer": "adamw",
        "learning_rate": 5e-3,
        "weight_decay": 0.05,
        "schedule": "one-cycle",
        "augment": {"horizontal_flip": True, "vertical_flip": True, "rotation": 180, "shift": 0.08},
        "average_flips": True,
        "validation": "noisy",
    }
    consults_validation = True  # to weigh the network against the probe
    likelihoods: Tensor

    @property
    def needs(self) -> Set[Need]:
        return {"estimate"} if self.options.correction == "estimated" else {"embeddings"}

    def prepare(self, evidence: Evidence) -> None:
        self.partner = evidence.estimate if "estimate" in self.needs else estimate_noise(evidence, correct=False)
        self.register_buffer("likelihoods", torch.tensor(self.partner.likelihoods, dtype=torch.float32))

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return forward_loss(logits, self.likelihoods[batch.rows])
