"""Drawing fewer rows: so many per class, or equally many per group. Rows stay in their order."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from lnrobust.data import spelling
from lnrobust.data.groups import UNKNOWN
from lnrobust.data.notes import Notes
from lnrobust.errors import InputError


def per_class(
    classes: pd.Series, counts: int | Mapping[str, int], random: np.random.Generator, notes: Notes
) -> pd.Index:
    """Draw at most `counts` rows of each class in `classes`, a categorical of names."""
    names = classes.cat.categories
    if isinstance(counts, int):
        counts = dict.fromkeys(names, counts)
    sizes = classes.value_counts()
    limits = sizes.to_dict()
    for asked, count in counts.items():
        name = spelling.look_up(asked, names, "class")
        limits[name] = count
        if sizes[name] < count:
            notes.add(f"`per_class` asks for {count:,} images of '{name}', and there are only {sizes[name]:,}.")
    kept = _draw_order(classes.to_frame(), random) < classes.astype(object).map(limits)
    notes.dropped(int((~kept).sum()), "to meet `per_class`")
    return classes.index[kept]


def balanced(groups: pd.DataFrame, sides: pd.Series, random: np.random.Generator, notes: Notes) -> pd.Index:
    """Draw equally many rows for each combination of `groups`' columns, within each given side."""
    known = has_known_groups(groups)
    notes.dropped(int((~known).sum()), "whose group for `balance_by` is unknown")
    groups, sides = groups[known], sides[known]
    smallest = {side: int(combination_sizes(rows, 1, "balance_by").min()) for side, rows in groups.groupby(sides)}
    kept = _draw_order(pd.concat([groups, sides], axis=1, ignore_index=True), random) < sides.map(smallest)
    notes.dropped(int((~kept).sum()), f"to balance by {' and '.join(groups)}")
    return groups.index[kept]


def has_known_groups(groups: pd.DataFrame) -> pd.Series:
    """The few rows of unknown sex must not set the size of every group. A class may well be called `unknown`."""
    return (groups.drop(columns="class", errors="ignore") != UNKNOWN).all(axis=1)


def combination_sizes(groups: pd.DataFrame, needed: int, option: str) -> pd.Series:
    """Count the rows of every combination of the columns' values, refusing any that has fewer than `needed`."""
    if groups.empty:
        raise InputError(f"`{option}` needs rows whose {' and '.join(groups)} are known. Choose other columns.")
    combinations = pd.MultiIndex.from_product([values.unique() for _, values in groups.items()])
    sizes = groups.value_counts().reindex(combinations, fill_value=0)
    if sizes.min() < needed:
        smallest = " / ".join(sizes.idxmin())
        raise InputError(
            f"`{option}` needs at least {needed:,} of each group, and {smallest} has {sizes.min():,}. "
            "Ask for fewer or for wider groups, or leave out rare classes with `commonest` or `classes`."
        )
    return sizes


def _draw_order(groups: pd.DataFrame, random: np.random.Generator) -> pd.Series:
    """Number the rows of each group from 0, at random."""
    shuffled = groups.iloc[random.permutation(len(groups))]
    return shuffled.groupby(list(shuffled), observed=True).cumcount().reindex(groups.index)
