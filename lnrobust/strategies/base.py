"""The Lightning module that every strategy extends."""

from collections.abc import Callable, Iterable, Sequence, Set
from typing import Literal, NamedTuple

import numpy as np
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from lnrobust.detection import Evidence, Need
from lnrobust.study import Component, option

Selection = Literal["best", "first", "mean"]


class Batch(NamedTuple):
    images: Tensor  # (n, channels, height, width) in [0, 1]
    labels: Tensor  # the given labels
    rows: Tensor  # positions in the evidence's arrays


class Strategy(Component, LightningModule):
    """Subclass this and write `loss`. Declare `needs` to receive evidence in `prepare`."""

    networks: nn.ModuleList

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


class PairOptions(Component.Options):
    """The options of a strategy with more than one network."""

    select: Selection = option("best", "Which network predicts: the `best` on validation, the `first`, or their `mean`")
