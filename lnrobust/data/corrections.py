"""The corrected table that the review page exports: the user's own table, with a few more columns."""

from pathlib import Path

import pandas as pd

from lnrobust.data import built_in, spelling
from lnrobust.data.notes import Notes
from lnrobust.errors import InputError

ORIGINAL, DECISION, ORIGIN = "original_label", "review_decision", "image_folder"
GIVEN_SPLIT = "original_split"  # only where the table's split was drawn
DROP = "drop"


def is_corrected(table: pd.DataFrame) -> bool:
    return ORIGINAL in table and DECISION in table


def kept_rows(table: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    if not is_corrected(table):
        return table
    dropped = table[DECISION].map(spelling.key) == DROP
    if dropped.all():
        raise InputError(f"every row of the table says `{DROP}` under '{DECISION}'. Keep some.")
    notes.dropped(int(dropped.sum()), "that the review dropped")
    return table[~dropped]


def origin(table: pd.DataFrame, path: Path) -> str:
    """Return where a corrected table's images were when it was made. Empty means under the table's own folder."""
    if not is_corrected(table) or ORIGIN not in table:
        return ""
    place = table[ORIGIN].iloc[0]
    if built_in.is_built_in(place.lower()):
        return place.lower()
    if (path.parent / place).exists():
        return str(path.parent / place)
    # The data has moved, and the table may have gone along.
    return str(path.parent / Path(place).name) if place.lower().endswith(".npz") else ""
