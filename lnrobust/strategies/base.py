"""The Lightning module that every strategy extends."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from lnrobust.detection import Evidence, Need, NoiseEstimate
from lnrobust.study import Component, option

Selection = Literal["best", "first", "mean"]
Decision = Literal["plain", "balanced"]
DECISION_HELP = "`balanced` divides the probabilities by the classes' predicted shares, which favours rare classes"


class Batch(NamedTuple):
    images: Tensor  # (n, channels, height, width) in [0, 1]; for a frozen network, (n, d) embeddings
    labels: Tensor  # the given labels
    rows: Tensor  # positions in the evidence's arrays


def of_label(values: Tensor, labels: Tensor) -> Tensor:
    """Pick from each row of (n, K) values the one at its label."""
    return values.gather(1, labels[:, None])[:, 0]


class Strategy(Component, LightningModule):
    """Subclass this and write `loss`. Declare `needs` to receive evidence in `prepare`."""

    class Options(Component.Options):
        decision: Decision = option("plain", DECISION_HELP, neutral="plain")

    # A strategy that names a network takes neither the study's networks nor its recipe.
    own_network: ClassVar[str | None] = None
    own_recipe: ClassVar[Mapping[str, Any]] = {}
    # The runner withholds the flipped rows. The strategy itself never sees the mask.
    clean_rows_only: ClassVar[bool] = False

    networks: nn.ModuleList
    # `prepare` may set this to have the estimate's probe vote with the networks.
    partner: NoiseEstimate | None = None

    @property
    def needs(self) -> Set[Need]:
        return frozenset()

    @property
    def copies(self) -> int:
        """How many networks are trained side by side."""
        return 1

    @property
    def selection(self) -> Selection:
        """Which of several networks predicts."""
        return self.options.select if self.copies > 1 and isinstance(self.options, PairOptions) else "first"

    @property
    def consults_validation(self) -> bool:
        return self.selection == "best"

    @property
    def epochs(self) -> int:
        """The recipe's epochs, once training has begun."""
        return self.trainer.max_epochs or 1

    def check(self, classes: tuple[str, ...]) -> None:
        """Raise `InputError` for options that do not fit the data. It is called before any training."""

    def prepare(self, evidence: Evidence) -> None:
        """Called once before training. Keep per-row tensors with `register_buffer`, so they follow the device."""

    def rows(self, evidence: Evidence) -> np.ndarray:
        """Mark the rows to train on."""
        return np.ones(len(evidence.given_labels), dtype=bool)

    def loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """Return one network's mean loss on a batch, from its (n, K) float32 logits."""
        raise NotImplementedError

    def joint_loss(self, logits: Sequence[Tensor], batch: Batch) -> Tensor:
        """Return the loss of all networks together. Override this where they interact."""
        return torch.stack([self.loss(own, batch) for own in logits]).sum()

    def attach(
        self, networks: Iterable[nn.Module], optimize: Callable[[LightningModule], OptimizerLRScheduler]
    ) -> None:
        """Receive the networks, and the recipe's way to make one optimiser over all of them."""
        self.networks = nn.ModuleList(networks)
        self._optimize = optimize

    def configure_optimizers(self) -> OptimizerLRScheduler:
        return self._optimize(self)

    def training_step(self, batch: Batch) -> Tensor:
        return self.joint_loss([network(batch.images) for network in self.networks], batch)


class PairOptions(Strategy.Options):
    """The options of a strategy with more than one network."""

    select: Selection = option("best", "Which network predicts: the `best` on validation, the `first`, or their `mean`")
