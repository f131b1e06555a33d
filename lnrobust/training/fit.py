"""Training one strategy."""

import time
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.types import OptimizerLRScheduler

from lnrobust.data import Images
from lnrobust.detection import Evidence
from lnrobust.networks import Network
from lnrobust.strategies import Strategy
from lnrobust.study import Recipe
from lnrobust.training.classifier import Classifier
from lnrobust.training.datamodule import Labelled, NoisyDataModule
from lnrobust.training.devices import resolve_precision
from lnrobust.training.inputs import Inputs
from lnrobust.training.model import Model
from lnrobust.training.monitor import History, Monitor

_OPTIMIZERS = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "sgd": partial(torch.optim.SGD, momentum=0.9)}


@dataclass(frozen=True)
class Seeds:
    init: int
    order: int


@dataclass(frozen=True)
class Fitted:
    model: Model
    history: History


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
    floor: Sequence[float] = (),
) -> Fitted:
    """Train on `images` and the evidence's given labels, going on from `checkpoint` if an earlier try left one."""
    inputs_of = partial(Inputs, network=network, precision=recipe.precision, device=device)
    inputs = inputs_of(images)
    monitor = Monitor(recipe, (inputs_of(val.images), val.labels) if val else None, checkpoint, floor)
    precision = resolve_precision(recipe.precision, device)
    torch.manual_seed(seeds.init)
    networks = (network.build(inputs.shape, evidence.class_count) for _ in range(strategy.copies))
    strategy.attach([Classifier(each, recipe.normalise, precision) for each in networks], partial(_optimize, recipe))

    evidence = evidence.only(strategy.needs)
    strategy.prepare(evidence)
    kept = strategy.rows(evidence)
    if kept.sum() < 2:
        raise ValueError(f"only {kept.sum()} of {len(kept)} rows are left to train on")
    data = NoisyDataModule(inputs, evidence.given_labels, kept, recipe, seeds.order)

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
    model, balanced = Model(network, recipe, classifiers, device), strategy.options.decision == "balanced"
    if balanced or strategy.partner:
        started = time.perf_counter()
        model = model.decided(balanced, Labelled(images, evidence.given_labels), val, strategy.partner)
        history.seconds += time.perf_counter() - started
    return Fitted(model, history)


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
