"""The one data module that all strategies share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor

from lnrobust.data import Images
from lnrobust.strategies import Batch
from lnrobust.study import Recipe
from lnrobust.training.transforms import augment

# Sets up to this size are held on the device. Larger ones are read from the cache a batch at a time.
RESIDENT_BYTES = {"cpu": 2**28, "mps": 2**28, "cuda": 2**31}


@dataclass(frozen=True)
class Labelled:
    """Images, with the labels that training may see."""

    images: Images
    labels: np.ndarray


class Pixels:
    """Serves whole batches of images in [0, 1], channels-last, on one device."""

    def __init__(self, images: Images, device: torch.device) -> None:
        self._images, self._device = images, device
        resident = images.nbytes <= RESIDENT_BYTES[device.type]
        self._resident = torch.from_numpy(images.read()).to(device) if resident else None

    def batches(self, order: np.ndarray, batch_size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield images and their rows."""
        all_rows = torch.from_numpy(order).to(self._device)
        for positions in batch_slices(len(order), batch_size):
            rows = all_rows[positions]
            if self._resident is None:
                pixels = torch.from_numpy(self._images.read(order[positions])).to(self._device)
            else:
                pixels = self._resident.index_select(0, rows)
            yield pixels.permute(0, 3, 1, 2) / 255, rows

    def in_order(self, batch_size: int) -> Iterator[Tensor]:
        return (images for images, _ in self.batches(np.arange(len(self._images)), batch_size))


def batch_slices(count: int, batch_size: int) -> list[slice]:
    """Cut rows into batches. A lone last row joins the batch before it, since batch norm cannot take one row."""
    starts = list(range(0, max(count - 1, 1), batch_size))
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], count], strict=True)]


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

    def __init__(self, train: Labelled, kept: np.ndarray, recipe: Recipe, seed: int, device: torch.device) -> None:
        super().__init__()
        self._pixels = Pixels(train.images, device)
        self._labels = torch.tensor(train.labels, device=device)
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
        for images, rows in self._pixels.batches(order[self._kept[order]], self._recipe.batch_size):
            if self._recipe.augment:
                images = augment(images, self._recipe.augment)
            yield Batch(images, self._labels[rows], rows)
