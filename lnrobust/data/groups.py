"""Groups of rows: the values of an attribute, and the rows that a condition selects."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from lnrobust.data import columns, spelling
from lnrobust.data.notes import Notes, first_few
from lnrobust.errors import InputError, unknown

UNKNOWN = "unknown"

_AGE_EDGES = (20, 40, 60, 80)
_MOST_CODES = 10  # a column with so few different numbers holds codes or grades, not measurements


def group_table(
    table: pd.DataFrame, names: Sequence[str], bands: Mapping[str, Sequence[float]], notes: Notes
) -> pd.DataFrame:
    """Return a categorical column of groups for each of `names`."""
    edges = {columns.find(name, table): values for name, values in bands.items()}
    found = {name: columns.find(name, table) for name in names}
    return pd.DataFrame(
        {name: _groups(table[column], edges.get(column), notes) for name, column in found.items()}, table.index
    )


def _groups(cells: pd.Series, edges: Sequence[float] | None, notes: Notes) -> pd.Series:
    known = spelling.merge_spellings(cells[~cells.map(spelling.is_missing)], notes)
    numbers = known.map(spelling.number).dropna()
    edges = sorted(set(edges or _default_edges(str(cells.name), numbers, len(known))))
    bands = []
    if edges:
        inner = [f"{low:g} to <{high:g}" for low, high in pairwise(edges)]
        bands = [f"<{edges[0]:g}", *inner, f"≥{edges[-1]:g}"]
        known[numbers.index] = np.array(bands)[np.digitize(numbers.to_numpy(float), edges)]
    order = [*bands, *spelling.in_order(set(known) - set(bands)), UNKNOWN]
    groups = known.reindex(cells.index, fill_value=UNKNOWN).astype(pd.CategoricalDtype(order))
    return groups.cat.remove_unused_categories()


def _default_edges(column: str, numbers: pd.Series, cell_count: int) -> Sequence[float]:
    if len(numbers) <= cell_count / 2:
        return ()
    if columns.recognise("age", [column]):
        return _AGE_EDGES
    if numbers.nunique() <= _MOST_CODES:
        return ()
    return [float(f"{quartile:.3g}") for quartile in numbers.quantile([0.25, 0.5, 0.75])]


def select(table: pd.DataFrame, attributes: pd.DataFrame, where: Mapping[str, Any]) -> np.ndarray:
    """Tell which rows meet every condition.

    Both frames are categorical, so a value that only other rows of the data have is known, and selects nothing.
    """
    selected = np.ones(len(table), dtype=bool)
    for name, wanted in where.items():
        column = columns.find(str(name), table)
        if isinstance(wanted, Mapping):
            selected &= _within(table[column], wanted)
        else:
            grouped = [groups for own, groups in attributes.items() if columns.find(own, table) == column]
            values = wanted if isinstance(wanted, list | tuple | set) else [wanted]
            selected &= _among([*grouped, table[column]], [spelling.as_text(value) for value in values])
    return selected


def _among(views: list[pd.Series], values: list[str]) -> np.ndarray:
    """`views` are one column's groups, if it is an attribute, and its cells. A value may be of either."""
    known = {_group_key(text): text or UNKNOWN for view in views for text in view.cat.categories}
    for value in values:
        if _group_key(value) not in known:
            raise InputError(
                f"'{views[-1].name}' has no value '{value}'. Choose from: {first_few(known.values(), 30)}."
            )
    wanted = set(map(_group_key, values))
    matches = [view.isin([text for text in view.cat.categories if _group_key(text) in wanted]) for view in views]
    return np.any(matches, axis=0)


def _group_key(text: str) -> str:
    return UNKNOWN if spelling.is_missing(text) else spelling.key(text)


def _within(cells: pd.Series, bounds: Mapping[str, Any]) -> np.ndarray:
    limits = {"min": -np.inf, "max": np.inf}
    for name, bound in bounds.items():
        if name not in limits:
            raise InputError(f"the range of '{cells.name}': {unknown('key', name, limits)}")
        if bound is not None:
            limits[name] = spelling.number(str(bound))
    if not limits["min"] <= limits["max"]:
        raise InputError(f"the range of '{cells.name}' is {dict(bounds)}. Give two numbers, with `min` the lower.")
    numbers = {text: spelling.number(text) for text in cells.cat.categories if not spelling.is_missing(text)}
    if words := [text for text, number in numbers.items() if np.isnan(number)]:
        raise InputError(
            f"a range needs numbers, and '{cells.name}' holds {first_few(words)}. List the values instead."
        )
    return cells.isin([text for text, number in numbers.items() if limits["min"] <= number <= limits["max"]]).to_numpy()
