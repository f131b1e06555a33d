"""Joining a second table to a source's rows."""

import pandas as pd

from lnrobust.data.notes import Notes, first_few
from lnrobust.errors import InputError
from lnrobust.text import counted


def join(
    table: pd.DataFrame, keys: pd.Series, metadata: pd.DataFrame, metadata_keys: pd.Series, notes: Notes
) -> pd.DataFrame:
    """Add `metadata`'s columns to the rows with the same key. Every row stays, with blanks if it has no partner."""
    partners = metadata.set_axis(pd.Index(metadata_keys))
    partners = partners[partners.index.isin(keys)]
    partners = partners[~partners.reset_index(allow_duplicates=True).duplicated().to_numpy()]
    if partners.empty:
        raise InputError(
            f"no row of the metadata belongs to any of the images, such as {keys.iloc[0]}. "
            "Check that it is the table for this source, and that `image` names the right column."
        )
    if partners.index.has_duplicates:
        repeated = partners.index[partners.index.duplicated()].unique()
        raise InputError(
            f"the metadata has rows that disagree about {first_few(map(str, repeated))}. Keep one of each."
        )
    if alone := int((~keys.isin(partners.index)).sum()):
        notes.add(f"The metadata has no row for {counted(alone, 'image')}.")

    added = partners.reindex(pd.Index(keys), fill_value="").set_axis(table.index)
    renamed = {column: f"metadata.{column}" for column in added if column in table}
    for column, new_name in renamed.items():
        notes.add(f"The source has a column '{column}' of its own, so the metadata's is called '{new_name}'.")
    return pd.concat([table, added.rename(columns=renamed)], axis=1)
