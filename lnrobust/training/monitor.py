"""What happens between epochs: curves, the choice of weights, early stopping, rate cuts and checkpoints."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer
from torch import Tensor

from lnrobust.files import atomic
from lnrobust.metrics import balanced_accuracy
from lnrobust.strategies import Selection
from lnrobust.study import Recipe
from lnrobust.training.classifier import Diverged, predict
from lnrobust.training.inputs import Inputs

# A cell that has run this long since its last checkpoint writes one at the end of the epoch.
CHECKPOINT_SECONDS = 30.0
# A large network's checkpoint takes seconds to write, so it also waits this many times as long as the last one took.
CHECKPOINT_PATIENCE = 20


@dataclass
class History:
    """All that the monitor knows; it is part of a checkpoint."""

    curves: dict[str, list[float]] = field(default_factory=dict)
    seconds: float = 0.0
    best_score: float = -math.inf
    stale_epochs: int = 0
    kept_epoch: int = 0
    kept_networks: list[int] = field(default_factory=lambda: [0])  # their mean predicts
    kept_weights: dict[str, Tensor] | None = None  # None: the last epoch's
    given_up: bool = False


def choose_networks(selection: Selection, labels: np.ndarray, probabilities: np.ndarray) -> list[int]:
    """Pick among networks from their (networks, rows, K) validation probabilities."""
    if selection == "best":
        return [int(np.argmax([balanced_accuracy(labels, own) for own in probabilities]))]
    return list(range(len(probabilities))) if selection == "mean" else [0]


class Monitor(Callback):
    """The host reads from the device only here, once per epoch."""

    def __init__(
        self,
        recipe: Recipe,
        val: tuple[Inputs, np.ndarray] | None,
        checkpoint: Path | None,
        floor: Sequence[float] = (),
    ) -> None:
        """Training is given up in an epoch by which validation balanced accuracy has not reached its `floor`."""
        self.history, self._floor = History(), floor
        self._recipe, self._val, self._checkpoint = recipe, val, checkpoint
        self._losses: list[Tensor] = []
        self._ticked = time.perf_counter()
        self._save_at = self._ticked + CHECKPOINT_SECONDS

    def on_train_batch_end(self, trainer: Trainer, strategy: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        self._losses.append(outputs["loss"])

    def on_train_epoch_end(self, trainer: Trainer, strategy: Any) -> None:
        loss = torch.stack(self._losses).mean().item() / len(strategy.networks)
        self._losses.clear()
        if not math.isfinite(loss):
            epoch = trainer.current_epoch + 1
            raise Diverged(f"training diverged: the loss is {loss} in epoch {epoch}. Try a lower learning rate")
        self._record(train_loss=loss)
        if self._val is not None:
            self._validate(trainer, strategy, *self._val)

        now = time.perf_counter()
        self.history.seconds += now - self._ticked
        self._ticked = now
        more_to_do = not trainer.should_stop and trainer.current_epoch + 1 < self._recipe.epochs
        if self._checkpoint and more_to_do and now >= self._save_at:
            with suppress(OSError), atomic(self._checkpoint) as temporary:  # a full disk must not fail the cell
                trainer.save_checkpoint(temporary, weights_only=False)
            self._save_at = now + max(CHECKPOINT_SECONDS, CHECKPOINT_PATIENCE * (time.perf_counter() - now))

    def _validate(self, trainer: Trainer, strategy: Any, inputs: Inputs, labels: np.ndarray) -> None:
        recipe, history = self._recipe, self.history
        each = predict(strategy.networks, inputs.in_order(recipe.batch_size))
        strategy.train()
        networks = choose_networks(strategy.selection, labels, each)
        probabilities = each[networks].mean(0)
        loss = float(-np.log(probabilities[np.arange(len(labels)), labels].clip(min=1e-30)).mean())
        accuracy = balanced_accuracy(labels, probabilities)
        self._record(val_loss=loss, val_balanced_accuracy=accuracy)

        score = accuracy if recipe.keep == "best-balanced-accuracy" else -loss
        improved = score > history.best_score
        history.best_score = max(score, history.best_score)
        history.stale_epochs = 0 if improved else history.stale_epochs + 1
        if improved or recipe.keep == "last":
            history.kept_epoch, history.kept_networks = trainer.current_epoch, networks
        if improved and recipe.keep != "last":
            history.kept_weights = {name: value.clone() for name, value in strategy.networks.state_dict().items()}
        if recipe.schedule == "plateau" and not improved and history.stale_epochs % recipe.plateau_patience == 0:
            for group in trainer.optimizers[0].param_groups:
                group["lr"] *= recipe.plateau_factor
        so_far = history.curves["val_balanced_accuracy"]
        history.given_up = len(so_far) <= len(self._floor) and max(so_far) < self._floor[len(so_far) - 1]
        if history.given_up or history.stale_epochs == recipe.patience:
            trainer.should_stop = True

    def _record(self, **values: float) -> None:
        for name, value in values.items():
            self.history.curves.setdefault(name, []).append(value)

    def state_dict(self) -> dict[str, Any]:
        return asdict(self.history)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history = History(**state_dict)
