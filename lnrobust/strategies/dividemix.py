"""DivideMix, on one shared batch and one augmented view of each image. The original draws two of each."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from lnrobust.detection import Evidence
from lnrobust.detection.mixture import mixture_posterior
from lnrobust.strategies.base import Batch, PairOptions, Selection, Strategy
from lnrobust.study import option


def refined_targets(
    own: Tensor, peer: Tensor, one_hot: Tensor, trust: Tensor, labelled: Tensor, temperature: float
) -> Tensor:
    """Mix a labelled row's label with the network's own prediction; guess the others from both networks. Sharpen."""
    mixed = torch.where(labelled[:, None], own.lerp(one_hot, trust[:, None]), (own + peer) / 2)
    return (mixed.log() / temperature).softmax(1)


def mix_match_loss(logits: Tensor, targets: Tensor, labelled: Tensor, unlabelled_weight: float) -> Tensor:
    """Cross-entropy on the labelled rows, plus squared error on the others. Either kind may be absent."""

    def mean(losses: Tensor, rows: Tensor) -> Tensor:
        return (losses * rows).sum() / rows.sum().clamp(min=1)

    squared_error = (logits.softmax(1) - targets).square().mean(1)
    supervised = mean(cross_entropy(logits, targets, reduction="none"), labelled)
    return supervised + unlabelled_weight * mean(squared_error, ~labelled)


def prior_penalty(logits: Tensor, prior: Tensor) -> Tensor:
    """KL(prior ‖ the batch's mean prediction), which keeps the classes from merging."""
    return torch.xlogy(prior, prior).sum() - prior @ logits.softmax(1).mean(0).clamp(min=1e-12).log()


class DivideMix(Strategy):
    """Two networks; each takes the rows that its peer's loss mixture doubts as unlabelled, and learns with mixup."""

    class Options(PairOptions):
        select: Selection = option("mean", PairOptions.model_fields["select"].description or "")
        warmup: float = option(0.25, "The share of the epochs with plain cross-entropy; at least one", ge=0, lt=1)
        threshold: float = option(0.5, "The chance of being clean that keeps a label", gt=0, lt=1, search=(0.2, 0.8))
        temperature: float = option(0.5, "Sharpens the targets", gt=0, le=1)
        mixup: float = option(4, "α of the Beta distribution that mixes rows", gt=0, search=(0.2, 8))
        unlabelled: float = option(25, "The weight that unlabelled rows reach in the last epoch", ge=0, search=(0, 150))
        uniform_prior: bool = option(False, "Pull toward equal classes, as the original does, not the labels' shares")

    copies = 2
    losses: Tensor  # (2, n): each network's loss on each row, when it last met it
    trust: Tensor  # (2, n): the chance that a label is right, by the peer's losses
    prior: Tensor

    @property
    def warmup_epochs(self) -> int:
        return max(1, round(self.options.warmup * self.epochs))

    def prepare(self, evidence: Evidence) -> None:
        rows, classes, self.seed = len(evidence.given_labels), evidence.class_count, evidence.seed
        counts = np.ones(classes) if self.options.uniform_prior else np.bincount(evidence.given_labels, None, classes)
        self.register_buffer("prior", torch.tensor(counts / counts.sum(), dtype=torch.float32))
        self.register_buffer("losses", torch.zeros(2, rows))
        self.register_buffer("trust", torch.ones(2, rows))

    def on_train_epoch_start(self) -> None:
        if self.current_epoch >= self.warmup_epochs:
            doubt = [mixture_posterior(losses, self.seed) for losses in self.losses.flip(0).cpu().double().numpy()]
            self.trust.copy_(1 - torch.tensor(np.array(doubt), dtype=torch.float32))

    def training_step(self, batch: Batch) -> Tensor:
        warming = self.current_epoch < self.warmup_epochs
        with torch.set_grad_enabled(warming):
            logits = [network(batch.images) for network in self.networks]
            losses = torch.stack([cross_entropy(own, batch.labels, reduction="none") for own in logits])
        self.losses[:, batch.rows] = losses.detach()
        if warming:
            return losses.mean(1).sum()
        first, second = (own.softmax(1) for own in logits)
        return self._mixed_loss(0, first, second, batch) + self._mixed_loss(1, second, first, batch)

    def _mixed_loss(self, index: int, own: Tensor, peer: Tensor, batch: Batch) -> Tensor:
        options, trust = self.options, self.trust[index, batch.rows]
        labelled = trust >= options.threshold
        one_hot = torch.zeros_like(own).scatter(1, batch.labels[:, None], 1)
        targets = refined_targets(own, peer, one_hot, trust, labelled, options.temperature)

        share = torch.distributions.Beta(options.mixup, options.mixup, validate_args=False).sample()
        share, partners = share.minimum(1 - share), torch.randperm(len(own), device=own.device)
        images, targets = (each + share * (each[partners] - each) for each in (batch.images, targets))
        logits = self.networks[index](images)
        ramp = (self.current_epoch + 1 - self.warmup_epochs) / max(1, self.epochs - self.warmup_epochs)
        return mix_match_loss(logits, targets, labelled, options.unlabelled * ramp) + prior_penalty(logits, self.prior)
