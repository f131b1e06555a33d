"""The table that the review page exports, before any decision."""

from typing import Any

import numpy as np
import pandas as pd

from lnrobust.data import Listing, columns
from lnrobust.data.corrections import DECISION, DROP, GIVEN_SPLIT, ORIGIN, ORIGINAL
from lnrobust.study import DataOptions


def starting_table(listing: Listing, options: DataOptions) -> pd.DataFrame:
    """The user's own columns under their own names, so that the same options read it. The label comes second."""
    rows, source = listing.rows, listing.source
    table = rows.table.astype(object).reset_index(drop=True)
    names = np.array(rows.classes, dtype=object)[rows.labels]
    label = listing.label_column or "label"
    # A class that was merged or made from findings says less than the cell that it came from.
    typed = table[label] if rows.subclasses is not None and listing.label_column else names
    split = columns.match(options.split or "split", table) or "split"
    first: dict[str, Any] = {
        str(source.addresses.name): source.addresses[rows.source_rows].to_numpy(),
        label: names,
        DECISION: table.get(DECISION, ""),
        ORIGINAL: table.get(ORIGINAL, typed),
        split: listing.sides,
    }
    if (listing.sides != listing.given_sides).any():
        first[GIVEN_SPLIT] = listing.given_sides
    rest = table.drop(columns=[*first, ORIGIN], errors="ignore")
    whole = pd.concat([pd.DataFrame(first), rest], axis=1).assign(**{ORIGIN: source.origin})
    # A row that fits on no side of a fixed test must not come back into training.
    return whole.assign(**{DECISION: whole[DECISION].mask(listing.sides == "", DROP)})
