"""The corrected table that the review page exports: the user's own table, with a few more columns."""

from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, ValidationError

from lnrobust.data import built_in, columns, spelling
from lnrobust.data.notes import Notes
from lnrobust.errors import InputError
from lnrobust.study import DataOptions

ORIGINAL, DECISION, RECORD = "original_label", "review_decision", "review_record"
DROP, LEFT_OUT = "drop", "left out"  # by the reviewer, and by an option
# What these options do is in the table already, and must not be done a second time.
_DONE_ONCE = {
    "metadata",
    "multi_label",
    "classes",
    "commonest",
    "merge",
    "per_class",
    "balance_by",
    "fixed_test",
    "split",
}


class Record(BaseModel):
    """How the table was made. Every row holds it, so that it outlasts sorting and deleting."""

    format: Literal[1] = 1
    origin: str  # the folder, npz or built-in set that has the images
    classes: tuple[str, ...]
    given_sides: tuple[str, ...]  # the others were drawn from train
    applied: dict[str, Any]

    def still_to_apply(self, options: DataOptions) -> DataOptions:
        done = [key for key, value in applied_by(options).items() if self.applied.get(key) == value]
        return options.model_copy(update={key: DataOptions.model_fields[key].default for key in [*done, "multi_label"]})

    def images(self, table: Path) -> str:
        """Return where the images are. Empty means under the table's own folder."""
        if built_in.is_built_in(self.origin.lower()):
            return self.origin.lower()
        if (table.parent / self.origin).exists():
            return str(table.parent / self.origin)
        # The data has moved, and the table may have gone along.
        return str(table.parent / Path(self.origin).name) if self.origin.lower().endswith(".npz") else ""


def applied_by(options: DataOptions) -> dict[str, Any]:
    keys = _DONE_ONCE if options.split == "none" else _DONE_ONCE - {"split"}
    return options.model_dump(mode="json", include=keys, exclude_defaults=True)


def recognise(table: pd.DataFrame) -> tuple[pd.DataFrame, Record | None]:
    """Return a corrected table with our columns spelt as we do, and its record; any other as it is, and None."""
    named = table.rename(columns={columns.match(name, table): name for name in (ORIGINAL, DECISION, RECORD)})
    if DECISION not in named:
        return table, None
    if RECORD not in named:
        if ORIGINAL in named and (named[DECISION].map(spelling.key) == DROP).any():
            raise InputError(
                f"rows say `{DROP}` under '{DECISION}', but the column '{RECORD}' is gone. "
                "Export the table again, or delete those rows."
            )
        return table, None
    try:
        return named, Record.model_validate_json(named[RECORD].max())  # rows that were added by hand may lack it
    except ValidationError:
        raise InputError(f"the column '{RECORD}' was edited, or is from a newer lnrobust. Export it again.") from None


def dropped_rows(table: pd.DataFrame, notes: Notes) -> pd.Series:
    decisions = table[DECISION].map(spelling.key)
    dropped, left_out = decisions == DROP, decisions == spelling.key(LEFT_OUT)
    if (dropped | left_out).all():
        raise InputError(f"every row of the table says `{DROP}` under '{DECISION}'. Keep some.")
    notes.dropped(int(dropped.sum()), "that the review dropped")
    notes.dropped(int(left_out.sum()), "that the audit's options left out")
    return dropped | left_out
