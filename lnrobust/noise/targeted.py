"""Mislabelling that is aimed at one patient group, or at one of two classes."""

import math
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from lnrobust.data import Split
from lnrobust.errors import InputError
from lnrobust.noise.base import Corruption, NoiseModel, lowest
from lnrobust.noise.by_class import class_map
from lnrobust.study import Group, Names, option


class Subgroup(NoiseModel):
    """Relabel the share r of one group's rows as a target class, or swap two of its classes."""

    class Options(NoiseModel.Options):
        group: Group = option(..., "Whose labels are changed: `{sex: male}`, `{age: {min: 60}}`")
        target: str | None = option(None, "The class that they are given")
        source: Names = option((), "The classes that are relabelled as `target`; by default all others")
        swap: tuple[str, str] | None = option(None, "Two classes that trade labels, in place of `target`")
        portion: float = option(1, "First narrow the rows to this random share of them", gt=0, le=1)

        @model_validator(mode="after")
        def _one_direction(self) -> Self:
            if (self.target is None) == (self.swap is None) or (self.swap and self.source):
                raise ValueError("give either `target` (with `source`, if you like) or `swap`.")
            return self

    def corrupt(self, split: Split, rate: float, rng: np.random.Generator) -> Corruption:
        destinations, eligible = self._aim(split)
        count = round(rate * round(self.options.portion * int(eligible.sum())))
        chosen = lowest(rng.random(len(split)), eligible, count)
        probability = eligible * count / max(1, eligible.sum())
        return Corruption(split.labels, np.where(chosen, destinations, split.labels), probability)

    def fingerprint(self, split: Split) -> Any:
        destinations, eligible = self._aim(split)
        if not eligible.any():
            raise InputError("no row is in both the group and a source class, so it would flip nothing.")
        return destinations, eligible

    def _aim(self, split: Split) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's destination, and whether it can be chosen."""
        options = self.options
        if options.swap:
            names = dict([options.swap, options.swap[::-1]])
        else:
            names = dict.fromkeys(options.source or split.classes, options.target)
        destinations = class_map(split, names)[split.labels]
        return destinations, split.select(options.group) & (destinations != split.labels)


class Balance(NoiseModel):
    """Of two classes, flip the share r·(1 − b)/2 of the first and r·(1 + b)/2 of the second, rounded down."""

    class Options(NoiseModel.Options):
        balance: float = option(0, "b: -1 flips only the first class, and 1 only the second", ge=-1, le=1)

    def corrupt(self, split: Split, rate: float, rng: np.random.Generator) -> Corruption:
        draws, probability, chosen = rng.random(len(split)), np.zeros(len(split)), np.zeros(len(split), dtype=bool)
        for label, sign in enumerate((-1, 1)):
            rows = split.labels == label
            # Rounded first, or 100 × 0.29 would fall to 28.
            count = math.floor(round(rows.sum() * rate * (1 + sign * self.options.balance) / 2, 6))
            chosen |= lowest(draws, rows, count)
            probability[rows] = count / max(1, rows.sum())
        return Corruption(split.labels, np.where(chosen, 1 - split.labels, split.labels), probability)

    def fingerprint(self, split: Split) -> None:
        if len(split.classes) != 2:
            raise InputError(
                f"it needs two classes, and the data has {len(split.classes)}. Use `data.merge` or `data.classes`."
            )
