"""From options to a `Dataset`: list the rows, label them, draw some, decode those, and split them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lnrobust.data import sampling, splitting
from lnrobust.data.dataset import Dataset, Split
from lnrobust.data.groups import group_table
from lnrobust.data.labelling import label_rows
from lnrobust.data.notes import Notes
from lnrobust.data.opening import open_source
from lnrobust.data.review import review
from lnrobust.data.sides import SIDES
from lnrobust.data.source import Source
from lnrobust.data.units import number_units
from lnrobust.study import DataOptions


@dataclass(frozen=True, eq=False)
class Listing:
    """All the rows that are used, in the source's order, before they are parted."""

    source: Source
    rows: Split
    given_sides: np.ndarray  # all train where the user gave no split
    sides: np.ndarray  # with the missing ones drawn; blank for a row that fits on none
    label_column: str | None
    notes: tuple[str, ...]

    def dataset(self) -> Dataset:
        train, val, test = (self.rows.take(np.flatnonzero(self.sides == side)) for side in SIDES)
        return Dataset(self.source.name, train, val, test, self.notes)


def load(options: DataOptions, arrays: Mapping[str, Any] | None = None) -> Dataset:
    """Read a source. `arrays` replaces it, and `options.source` is then only a name."""
    dataset = read(options, arrays).dataset()
    return replace(dataset, notes=(*dataset.notes, *review(dataset)))


def read(options: DataOptions, arrays: Mapping[str, Any] | None = None) -> Listing:
    notes = Notes(options.skip_bad_rows)
    return list_rows(open_source(options, arrays, notes), options, notes)


def list_rows(source: Source, options: DataOptions, notes: Notes) -> Listing:
    options = source.record.still_to_apply(options) if source.record else options
    random = np.random.default_rng(options.split_seed)
    labelling = label_rows(source, options, notes)
    classes = labelling.vocabulary.classes

    table = source.table.loc[labelling.labels.index]
    sides = splitting.given_sides(table, source.ids, options.split, notes)
    # All columns are looked up before decoding, so that a misspelt name costs no time.
    test_by = options.fixed_test.by if options.fixed_test else ()
    group_names = [name for name in (*options.balance_by, *test_by) if name != "class"]
    attributes = group_table(table, options.attributes, options.bands, notes)
    groups = group_table(table, group_names, options.bands, notes)
    groups["class"] = pd.Categorical.from_codes(labelling.labels, classes)
    units = number_units(table, options.unit, notes)

    rows = sides.index
    if options.per_class:
        rows = sampling.per_class(groups.loc[rows, "class"], options.per_class, random, notes)
    if options.balance_by:
        rows = sampling.balanced(_columns(groups.loc[rows], options.balance_by), sides[rows], random, notes)
    images, rows = source.read_images(rows)

    whole = Split(
        images,
        labelling.labels[rows].to_numpy(np.int64),
        classes,
        units=None if units is None else units[table.index.get_indexer(rows)],
        attributes=attributes.loc[rows],
        ids=source.ids[rows].to_numpy(object),
        subclasses=None if labelling.subclasses is None else labelling.subclasses.loc[rows],
        table=source.table.astype("category").loc[rows],
        vocabulary=labelling.vocabulary,
        source_rows=rows.to_numpy(),
    )
    row_sides = given_sides = sides[rows].to_numpy(object)
    if source.record:
        given_sides = np.where(np.isin(row_sides, source.record.given_sides), row_sides, "train")
    if options.fixed_test:
        test_groups = _columns(groups.loc[rows], ["class", *test_by])
        row_sides = splitting.fixed_test(row_sides, test_groups, whole.units, options.fixed_test.count, random, notes)
    shares, seed = options.shares, options.split_seed
    row_sides = splitting.carve_missing_sides(row_sides, whole.labels, whole.units, shares, seed, notes)
    return Listing(source, whole, given_sides, row_sides, labelling.column, tuple(notes.lines))


def _columns(groups: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Pick columns as plain text, so that values which no longer occur make no groups."""
    return groups[list(dict.fromkeys(names))].astype(object)
