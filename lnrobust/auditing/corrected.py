"""The table that the review page exports, before any decision."""

import numpy as np
import pandas as pd

from lnrobust.data import Listing, columns
from lnrobust.data.corrections import DECISION, LEFT_OUT, ORIGINAL, RECORD, Record, applied_by
from lnrobust.study import DataOptions


def starting_table(listing: Listing, options: DataOptions) -> pd.DataFrame:
    """The user's own columns under their own names, so that the same options read it. The label comes second.

    The listing's rows come first, then those that it does not use.
    """
    rows, source = listing.rows, listing.source
    used = pd.Index(rows.source_rows)
    order = used.append(source.table.index.difference(used))
    table = source.table.loc[order].astype(object)
    if source.record is None:
        table = table.rename(columns={name: f"own.{name}" for name in (ORIGINAL, DECISION, RECORD)})
    label = listing.label_column or "label"
    split = columns.match("split" if options.split in (None, "none") else options.split, table) or "split"
    names = pd.Series(np.array(rows.classes, dtype=object)[rows.labels], used)
    sides = pd.Series(listing.sides, used).reindex(order, fill_value="")
    labels = names.combine_first(table[label]) if listing.label_column else names
    # A class that was merged or made from findings says less than the cell that it came from.
    typed = table[label] if rows.subclasses is not None and listing.label_column else labels
    first = {source.addresses.name: source.addresses, label: labels, DECISION: table.get(DECISION, "")}
    first |= {ORIGINAL: table.get(ORIGINAL, typed), split: sides}
    if split in table and source.record is None and (table[split] != sides).any():
        table = table.rename(columns={split: f"own.{split}"})
    whole = pd.concat([pd.DataFrame(first, order), table.drop(columns=list(first), errors="ignore")], axis=1)
    whole[DECISION] = whole[DECISION].mask(sides == "", LEFT_OUT)
    return pd.concat([whole, source.dropped]).drop(columns=RECORD, errors="ignore").fillna("").reset_index(drop=True)


def record(listing: Listing, options: DataOptions) -> dict[str, str]:
    source = listing.source
    made = Record(
        origin=source.origin,
        classes=listing.rows.classes,
        given_sides=tuple(sorted(set(listing.given_sides))),
        applied=(source.record.applied if source.record else {}) | applied_by(options),
    )
    return {RECORD: made.model_dump_json()}
