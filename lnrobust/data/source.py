"""What every reader delivers: rows that are not yet labelled, split or decoded."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from lnrobust.data.corrections import Record
from lnrobust.data.images import Images


@dataclass(frozen=True, eq=False)
class Source:
    """A table with a row per image. Later steps name rows by the table's index."""

    name: str
    table: pd.DataFrame  # all text
    ids: pd.Series  # the user's own name for each row
    read_images: Callable[[pd.Index], tuple[Images, pd.Index]]  # for some rows: the images, and the rows that had one
    # Another table finds these images by this column, with `origin` as its `image_folder`.
    addresses: pd.Series
    origin: str = ""  # empty for arrays in memory
    class_names: tuple[str, ...] = ()  # for the numbers in the column `label`, if the source knows them
    finding_columns: tuple[str, ...] = ()
    record: Record | None = None  # only of a corrected table, as are the rows that its review dropped
    dropped: pd.DataFrame | None = None
