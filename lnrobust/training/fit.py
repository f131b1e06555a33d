"""Training one strategy."""

import zipfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import nn

from lnrobust.data import Images
from lnrobust.detection import Evidence
from lnrobust.networks import Network
from lnrobust.strategies import Strategy
from lnrobust.study import Recipe
from lnrobust.training.classifier import Classifier, predict
from lnrobust.training.datamodule import Labelled, NoisyDataModule, Pixels
from lnrobust.training.devices import resolve_precision
from lnrobust.training.monitor import History, Monitor

_OPTIMIZERS = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "sgd": partial(torch.optim.SGD, momentum=0.9)}


@dataclass(frozen=True)
class Seeds:
    init: int
    order: int


@dataclass(frozen=True)
class Fitted:
    classifiers: list[nn.Module]
    history: History
    batch_size: int
    device: torch.device

    def predict(self, images: Images) -> np.ndarray:
        """Return (n, K) probabilities."""
        return predict(self.classifiers, Pixels(images, self.device).in_order(self.batch_size)).mean(0)


def fit(
    strategy: Strategy,
    network: Network,
    recipe: Recipe,
    images: Images,
    evidence: Evidence,
    *,
    val: Labelled | None,
    seeds: Seeds,
    device: torch.device,
    checkpoint: Path | None = None,
) -> Fitted:
    """Train on `images` and the evidence's given labels, going on from `checkpoint` if an earlier try left one."""
    monitor = Monitor(recipe, val, device, checkpoint)
    precision = resolve_precision(recipe.precision, device)
    torch.manual_seed(seeds.init)
    networks = (network.build(images.shape, evidence.class_count) for _ in range(strategy.copies))
    strategy.attach([Classifier(each, recipe.normalise, precision) for each in networks], partial(_optimize, recipe))

    evidence = evidence.only(strategy.needs)
    strategy.prepare(evidence)
    kept = strategy.rows(evidence)
    if kept.sum() < 2:
        raise ValueError(f"only {kept.sum()} of {len(kept)} rows are left to train on")
    data = NoisyDataModule(Labelled(images, evidence.given_labels), kept, recipe, seeds.order, device)

    trainer = Trainer(
        accelerator=device.type,
        devices=[device.index or 0] if device.type == "cuda" else 1,
        max_epochs=recipe.epochs,
        callbacks=[monitor],
        plugins=[LightningEnvironment()],  # or Lightning would take a SLURM job's tasks for its own ranks
        barebones=True,
    )
    try:
        trainer.fit(strategy, datamodule=data, ckpt_path=_if_whole(checkpoint), weights_only=True)
    except SystemExit:
        if trainer.interrupted and not trainer.received_sigterm:
            raise KeyboardInterrupt from None  # Lightning turns Ctrl-C into an exit
        raise
    if checkpoint:
        checkpoint.unlink(missing_ok=True)

    history = monitor.history
    if history.kept_weights:
        strategy.networks.load_state_dict(history.kept_weights)
    classifiers = [strategy.networks[index].to(device) for index in history.kept_networks]
    return Fitted(classifiers, history, recipe.batch_size, device)


def _optimize(recipe: Recipe, module: LightningModule) -> OptimizerLRScheduler:
    optimizer = _OPTIMIZERS[recipe.optimizer](  # type: ignore[operator]
        module.parameters(), lr=recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
    if recipe.schedule != "one-cycle":
        return optimizer
    steps = int(module.trainer.estimated_stepping_batches)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, recipe.learning_rate, total_steps=steps)
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}


def _if_whole(checkpoint: Path | None) -> Path | None:
    if checkpoint is None or not zipfile.is_zipfile(checkpoint):
        return None
    with zipfile.ZipFile(checkpoint) as archive:
        return None if archive.testzip() else checkpoint
