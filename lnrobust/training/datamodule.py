"""The one data module that all strategies share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from pytorch_lightning import LightningDataModule

from lnrobust.data import Images
from lnrobust.strategies import Batch
from lnrobust.study import Recipe
from lnrobust.training.inputs import Inputs, batch_slices
from lnrobust.training.transforms import augment


@dataclass(frozen=True)
class Labelled:
    """Images, with the labels that training may see."""

    images: Images
    labels: np.ndarray


@dataclass(frozen=True)
class _Loader:
    iterate: Callable[[], Iterator[Batch]]
    length: int

    def __iter__(self) -> Iterator[Batch]:
        return self.iterate()

    def __len__(self) -> int:
        return self.length


class NoisyDataModule(LightningDataModule):
    """Training images with their given labels. A strategy can reach this object, so it holds no answer."""

    def __init__(self, inputs: Inputs, labels: np.ndarray, kept: np.ndarray, recipe: Recipe, seed: int) -> None:
        super().__init__()
        self._inputs, self._labels = inputs, torch.tensor(labels, device=inputs.device)
        self._kept, self._recipe, self._seed = kept, recipe, seed

    def train_dataloader(self) -> _Loader:
        return _Loader(self._epoch, len(batch_slices(int(self._kept.sum()), self._recipe.batch_size)))

    def _epoch(self) -> Iterator[Batch]:
        # Each epoch's randomness, dropout included, follows from its number, so a resumed cell repeats it exactly.
        assert self.trainer is not None
        rng = np.random.default_rng([self._seed, self.trainer.current_epoch])
        torch.manual_seed(rng.integers(2**63))
        # Dropping rows after the shuffle leaves the others in the order that every other strategy sees.
        order = rng.permutation(len(self._kept))
        for images, rows in self._inputs.batches(order[self._kept[order]], self._recipe.batch_size):
            if self._recipe.augment and self._inputs.are_images:
                images = augment(images, self._recipe.augment)
            yield Batch(images, self._labels[rows], rows)
