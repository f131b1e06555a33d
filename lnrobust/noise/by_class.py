"""Noise whose chance depends on the true class alone."""

import numpy as np

from lnrobust.data import Split
from lnrobust.errors import InputError
from lnrobust.noise.base import Corruption, NoiseModel, flip, other_classes
from lnrobust.study import option


class NoNoise(NoiseModel):
    """Leave the labels as they are."""

    has_rate = False

    def corrupt(self, split: Split, rate: float, rng: np.random.Generator) -> Corruption:
        return Corruption(split.labels, split.labels, np.zeros(len(split)))


class Symmetric(NoiseModel):
    """Flip each label with probability r to one of the other classes, uniformly."""

    class Options(NoiseModel.Options):
        exact: bool = option(False, "Flip exactly round(r·n) rows")

    def corrupt(self, split: Split, rate: float, rng: np.random.Generator) -> Corruption:
        return flip(split.labels, np.full(len(split), rate), other_classes(split, rng), rng, self.options.exact)


class Asymmetric(NoiseModel):
    """Flip each label with probability r along a map of classes."""

    class Options(NoiseModel.Options):
        map: dict[str, str] | None = option(
            None, "Source class to target class; others are spared. By default each class goes to the next"
        )
        exact: bool = option(False, "Flip exactly the share r of the rows that the map covers")

    def corrupt(self, split: Split, rate: float, rng: np.random.Generator) -> Corruption:
        destinations = self.fingerprint(split)[split.labels]
        return flip(split.labels, rate * (destinations != split.labels), destinations, rng, self.options.exact)

    def fingerprint(self, split: Split) -> np.ndarray:
        if self.options.map is None:
            return np.roll(np.arange(len(split.classes)), -1)
        return class_map(split, self.options.map)


def class_map(split: Split, names: dict[str, str]) -> np.ndarray:
    """Return each class's destination, which is itself where `names` has no entry."""
    destinations = np.arange(len(split.classes))
    for source, target in names.items():
        destinations[split.class_index(source)] = split.class_index(target)
    if (destinations == np.arange(len(destinations))).all():
        raise InputError("it sends no class to another class, so it would flip nothing.")
    return destinations
