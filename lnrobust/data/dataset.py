"""A labelled image set, as every reader delivers it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lnrobust.data.images import Images
from lnrobust.errors import InputError, unknown
from lnrobust.study import digest


@dataclass(frozen=True, eq=False)
class Split:
    """One side of the data. Every field has a row per image."""

    images: Images
    labels: np.ndarray  # int64 positions in `classes`
    classes: tuple[str, ...]
    units: np.ndarray | None = None  # int64 numbers of patients or lesions, shared across splits

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, positions: np.ndarray) -> Self:
        units = None if self.units is None else self.units[positions]
        return replace(self, images=self.images.take(positions), labels=self.labels[positions], units=units)

    def class_index(self, name: str) -> int:
        """Find a class by its name or, failing that, its position."""
        if name in self.classes:
            return self.classes.index(name)
        if name.isdecimal() and int(name) < len(self.classes) and not any(map(str.isdecimal, self.classes)):
            return int(name)
        raise InputError(unknown("class", name, self.classes))


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    train: Split
    val: Split
    test: Split
    notes: tuple[str, ...] = ()  # what the user should know about how the data was read

    @property
    def classes(self) -> tuple[str, ...]:
        return self.train.classes

    @cached_property
    def digest(self) -> str:
        """A hash of all that training and scoring depend on. Paths and class names are left out."""
        splits = [[split.images.digest, split.labels, split.units] for split in (self.train, self.val, self.test)]
        return digest([len(self.classes), splits])
