"""Putting each row on one side: as given, or drawn so that every unit stays whole."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lnrobust.data import columns
from lnrobust.data.folding import deal
from lnrobust.data.notes import Notes
from lnrobust.data.sampling import combination_sizes, has_known_groups
from lnrobust.data.sides import SIDES, side_named
from lnrobust.errors import InputError


def given_sides(table: pd.DataFrame, ids: pd.Series, name: str | None, notes: Notes) -> pd.Series:
    """Return the side of each row that has a valid one. With no split given, all rows start in train."""
    # A column that merely has a name such as `set` may be about something else.
    found = [
        column
        for column in columns.optional("split", name, table)
        if name or column.lower() == "split" or any(map(side_named, table[column].unique()))
    ]
    if not found:
        return pd.Series("train", index=table.index)
    cells = table[found[0]]
    sides = cells.map(side_named)
    examples = [f"{ids[row]} ('{cell}')" for row, cell in cells[sides == ""].items()]
    notes.bad_rows(examples, "on no known side of the split", "Use train, val and test, or set `split: none`")
    return sides[sides != ""]


def fixed_test(
    sides: np.ndarray,
    groups: pd.DataFrame,
    units: np.ndarray | None,
    count: int,
    random: np.random.Generator,
    notes: Notes,
) -> np.ndarray:
    """Move exactly `count` rows of each combination of `groups` to test. Rows that must go get a blank side."""
    if (sides != "train").any():
        raise InputError("`fixed_test` draws a split of its own, and the data comes with one. Add `split: none`.")
    known = has_known_groups(groups)
    room = Counter(dict.fromkeys(combination_sizes(groups[known], count + 1, "fixed_test").index, count))
    group_of = list(groups.itertuples(index=False, name=None))
    members = list(groups.groupby(np.arange(len(groups)) if units is None else units).indices.values())
    shuffled = [members[unit] for unit in random.permutation(len(members))]
    sides = sides.copy()
    # Units that fit whole go first. Any gap left is filled from larger ones, whose other rows then may not train.
    for whole_only in (True, False):
        for rows in shuffled:
            wanted = Counter(group_of[row] for row in rows)
            if sides[rows[0]] == "train" and (wanted <= room if whole_only else wanted & room):
                for row in rows:
                    sides[row] = "test" if room[group_of[row]] > 0 else ""
                    room[group_of[row]] = max(0, room[group_of[row]] - 1)
    notes.dropped(int((sides == "").sum()), "that did not fit into `fixed_test` but share a unit with it")
    return sides


def carve_missing_sides(
    sides: np.ndarray, labels: np.ndarray, units: np.ndarray | None, shares: Sequence[float], seed: int, notes: Notes
) -> np.ndarray:
    """Draw from train each side that has no rows yet."""
    train = sides == "train"
    if not train.any():
        raise InputError("no row is in the train split. Add some, or set `split: none` to split afresh.")
    missing = [side for side in SIDES if side not in sides]
    if not missing:
        return sides
    share_of = {side: share for side, share in zip(SIDES, shares, strict=True) if side == "train" or side in missing}
    if share_of.get("test") == 0:
        raise InputError("`shares` leaves nothing for the test split, and none is given. Give it a share above 0.")
    parts = deal(labels[train], None if units is None else units[train], list(share_of.values()), seed)
    sides = sides.copy()
    sides[train] = np.array(list(share_of))[parts]
    if empty := [side for side in SIDES if side not in sides]:
        raise InputError(
            f"there are too few {'images' if units is None else 'units'} to fill the {' and '.join(empty)} split. "
            "Add more, or make `shares` more even."
        )
    notes.add(f"Drew the {' and '.join(missing)} split, stratified by class, with `split_seed` {seed}.")
    return sides
