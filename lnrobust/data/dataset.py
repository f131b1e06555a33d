"""A labelled image set, as every reader delivers it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from lnrobust.data import columns, groups
from lnrobust.data.classes import Vocabulary, merged
from lnrobust.data.images import Images
from lnrobust.data.notes import first_few
from lnrobust.errors import InputError, unknown
from lnrobust.study import digest
from lnrobust.text import counted


@dataclass(frozen=True, eq=False)
class Split:
    """One side of the data. Every field has a row per image."""

    images: Images
    labels: np.ndarray  # int64 positions in `classes`
    classes: tuple[str, ...]
    units: np.ndarray | None = None  # int64 numbers of patients or lesions, shared across splits
    attributes: pd.DataFrame = field(default_factory=pd.DataFrame)  # the study's attributes, as categories of text
    ids: np.ndarray = field(default_factory=lambda: np.empty(0))  # the user's own, as text; by default row numbers
    subclasses: pd.DataFrame | None = None  # a bool column per finding, or per class before merging
    table: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)  # all the source's columns: never log it
    vocabulary: Vocabulary | None = field(default=None, repr=False)
    source_rows: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False)  # in the source's table

    def __post_init__(self) -> None:
        """Give the fields that were left out their row per image."""
        if not len(self.ids):
            object.__setattr__(self, "ids", np.arange(len(self)).astype(str))
        if not len(self.source_rows):
            object.__setattr__(self, "source_rows", np.arange(len(self)))
        for name in ("attributes", "table"):
            if getattr(self, name).empty and len(self):
                object.__setattr__(self, name, pd.DataFrame(index=range(len(self))))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def unit_numbers(self) -> np.ndarray:
        """`units`, or where there are none a number of its own for each row."""
        return np.arange(len(self)) if self.units is None else self.units

    def take(self, positions: np.ndarray) -> Self:
        def rows_of(frame: pd.DataFrame) -> pd.DataFrame:
            return frame.iloc[positions].reset_index(drop=True)

        return replace(
            self,
            images=self.images.take(positions),
            labels=self.labels[positions],
            units=None if self.units is None else self.units[positions],
            attributes=rows_of(self.attributes),
            ids=self.ids[positions],
            subclasses=None if self.subclasses is None else rows_of(self.subclasses),
            table=rows_of(self.table),
            source_rows=self.source_rows[positions],
        )

    def select(self, where: Mapping[str, Any]) -> np.ndarray:
        """Tell which rows are in a group. Each column maps to a value, a list of values, or {"min": a, "max": b}."""
        return groups.select(self.table, self.attributes, where)

    def labels_from(self, column: str) -> np.ndarray:
        """Read class positions from another column, by the rules that gave `labels`."""
        cells = self.table[columns.find(column, self.table)]
        vocabulary = self.vocabulary or merged(self.classes, {})
        labels = vocabulary.read(pd.Series(cells.cat.categories, name=cells.name)).to_numpy(np.int64)[cells.cat.codes]
        if (labels < 0).any():
            raise InputError(
                f"'{cells.name}' has no class in {counted(int((labels < 0).sum()), 'row')}, which hold "
                f"{first_few(map(repr, cells[labels < 0].unique()))}. Use one of: {first_few(self.classes, 30)}."
            )
        return labels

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

    @property
    def unit_disjoint_test(self) -> np.ndarray:
        """Tell which test rows share their unit with no training or validation row."""
        if self.test.units is None:
            return np.ones(len(self.test), dtype=bool)
        return ~np.isin(self.test.units, np.concatenate([self.train.units, self.val.units]))

    @cached_property
    def digest(self) -> str:
        """A hash of all that training and scoring depend on. Paths, ids, class names and attributes are left out."""
        splits = [[split.images.digest, split.labels, split.units] for split in (self.train, self.val, self.test)]
        return digest([len(self.classes), splits])
