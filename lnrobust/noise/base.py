"""What every noise model takes and returns."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lnrobust.data import Split
from lnrobust.study import Component


@dataclass(frozen=True)
class Corruption:
    true_labels: np.ndarray
    given_labels: np.ndarray
    flip_probability: np.ndarray

    @property
    def flipped(self) -> np.ndarray:
        return self.given_labels != self.true_labels

    @property
    def expected_rate(self) -> float:
        # Rounded so that the mean of many 0.2s is 0.2.
        return round(float(self.flip_probability.mean()), 12)

    @property
    def realised_rate(self) -> float:
        return float(self.flipped.mean())


class NoiseModel(Component):
    """Subclass this and write `corrupt`."""

    has_rate: ClassVar[bool] = True

    def corrupt(self, split: Split, rate: float, rng: np.random.Generator) -> Corruption:
        raise NotImplementedError

    def fingerprint(self, split: Split) -> Any:
        """Return what the model reads from the data besides images and labels, for the cell's key.

        It is called before any training, so it is also the place to refuse options that do not fit the data.
        """
        return None


def flip(
    labels: np.ndarray, probability: np.ndarray, destinations: np.ndarray, rng: np.random.Generator, exact: bool = False
) -> Corruption:
    """Move rows to their destinations: each by its own chance, or exactly the expected number of them.

    One uniform draw per row decides, so with one seed a higher rate flips a superset of a lower rate's rows.
    `exact` takes the rows with any chance as equally likely.
    """
    draws = rng.random(len(labels))
    chosen = draws < probability
    if exact:
        eligible = probability > 0
        count = round(round(probability.sum(), 6))
        chosen = lowest(draws, eligible, count)
        probability = eligible * count / max(1, eligible.sum())
    return Corruption(labels, np.where(chosen, destinations, labels), probability)


def lowest(draws: np.ndarray, eligible: np.ndarray, count: int) -> np.ndarray:
    """Mark the `count` eligible rows with the lowest draws."""
    chosen = np.zeros(len(draws), dtype=bool)
    chosen[np.argsort(np.where(eligible, draws, np.inf))[:count]] = True
    return chosen & eligible


def other_classes(split: Split, rng: np.random.Generator) -> np.ndarray:
    """Draw for each row one of the other classes, uniformly, without moving `rng` on."""
    class_count = len(split.classes)
    return (split.labels + rng.spawn(1)[0].integers(1, class_count, len(split))) % class_count
