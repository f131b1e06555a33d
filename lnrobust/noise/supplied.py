"""Noise that the user supplies, which has no rate of its own."""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from lnrobust.data import Split
from lnrobust.errors import InputError
from lnrobust.noise.base import Corruption, NoiseModel
from lnrobust.study import option

Rows = tuple[tuple[float, ...], ...]


def _stochastic(matrix: Rows) -> Rows:
    for number, row in enumerate(matrix, 1):
        if len(row) != len(matrix):
            raise ValueError(f"it must be square, but row {number} of {len(matrix)} has {len(row)} entries.")
        # The tolerance admits rows that were rounded for print.
        if min(row) < 0 or abs(sum(row) - 1) > 0.0101:
            raise ValueError(f"row {number} sums to {sum(row):g}. Each row must be chances that sum to 1.")
    return matrix


TransitionMatrix = Annotated[Rows, AfterValidator(_stochastic)]


def transition_array(matrix: Rows, classes: tuple[str, ...]) -> np.ndarray:
    if len(matrix) != len(classes):
        raise InputError(f"the matrix has {len(matrix)} rows, but the classes are {', '.join(classes)}.")
    return np.array(matrix) / np.sum(matrix, 1, keepdims=True)


class Matrix(NoiseModel):
    """Draw each label from the true class's row of a transition matrix."""

    has_rate = False

    class Options(NoiseModel.Options):
        matrix: TransitionMatrix = option(..., "A row per true class, in class order; each sums to 1")

    def corrupt(self, split: Split, rate: float, rng: np.random.Generator) -> Corruption:
        matrix = transition_array(self.options.matrix, split.classes)
        given_labels = rng.multinomial(1, matrix[split.labels]).argmax(1)
        return Corruption(split.labels, given_labels, 1 - matrix.diagonal()[split.labels])

    def fingerprint(self, split: Split) -> None:
        transition_array(self.options.matrix, split.classes)


class Given(NoiseModel):
    """Real noise: train on another column's labels, while the study's `label` column holds the true ones."""

    has_rate = False

    class Options(NoiseModel.Options):
        column: str = option(..., "The column of given labels")

    def corrupt(self, split: Split, rate: float, rng: np.random.Generator) -> Corruption:
        given_labels = self.fingerprint(split)
        return Corruption(split.labels, given_labels, (given_labels != split.labels).astype(float))

    def fingerprint(self, split: Split) -> np.ndarray:
        return split.labels_from(self.options.column)
