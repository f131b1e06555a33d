"""Patients and lesions: the rows that must stay together."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from lnrobust.data import columns, spelling
from lnrobust.data.notes import Notes
from lnrobust.text import counted


def number_units(table: pd.DataFrame, name: str | None, notes: Notes) -> np.ndarray | None:
    """Number the units in the order of their first rows, so that the numbers say nothing about the ids."""
    found = columns.optional("unit", name, table)
    if not found:
        return None
    if name is None:
        notes.add(f"New splits and folds keep the rows of one '{found[0]}' together; `unit: none` turns that off.")
    # Where the patient is not known, as in much of the ISIC archive, the lesion may still be.
    keys = [_first_known(cells) for cells in table[found].to_numpy(object)]
    if missing := keys.count(None):
        notes.add(f"'{found[0]}' is missing in {counted(missing, 'row')}, and each counts as a unit of its own.")
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key or row, len(numbers)) for row, key in enumerate(keys)], dtype=np.int64)


def _first_known(cells: Iterable[str]) -> tuple[int, str] | None:
    known = ((column, spelling.key(cell)) for column, cell in enumerate(cells) if not spelling.is_missing(cell))
    return next(known, None)
