"""Choosing the reader for a source."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lnrobust.data import built_in, corrections
from lnrobust.data.array_source import ARRAY_NAMES, array_source, listed_in
from lnrobust.data.file_sources import folder_source, table_source
from lnrobust.data.notes import Notes
from lnrobust.data.npz import open_npz
from lnrobust.data.source import Source
from lnrobust.data.table import TABLE_SUFFIXES, read_table
from lnrobust.errors import InputError, unknown
from lnrobust.study import DataOptions


def open_source(options: DataOptions, arrays: Mapping[str, Any] | None, notes: Notes) -> Source:
    """List a source's rows. This needs no labels, and decodes nothing yet."""
    if arrays is not None:
        return array_source(options.source, arrays, options, notes)
    path = Path(options.source).expanduser()
    if not path.exists():
        return replace(_built_in_source(options, notes), origin=options.source)
    if path.is_dir():
        return folder_source(path, options, notes)
    if path.suffix.lower() in TABLE_SUFFIXES:
        return _table_source(path, options, notes)
    if path.suffix.lower() == ".npz":
        return replace(_npz_source(path, options, notes), origin=str(path.resolve()))
    raise InputError(f"cannot read {path}. Give an image folder, an .npz, or a table saved as .csv, .tsv or .xlsx.")


def _table_source(path: Path, options: DataOptions, notes: Notes) -> Source:
    table = read_table(path, notes)
    repeats = table.duplicated()
    notes.dropped(int(repeats.sum()), "for repeating another in every cell")
    table, record = corrections.recognise(table[~repeats])
    if record is None:
        return _listed_source(table, path, options.image_folder or "", options, notes)
    dropped, origin = corrections.dropped_rows(table, notes), options.image_folder or record.images(path)
    source = _listed_source(table[~dropped], path, origin, record.still_to_apply(options), notes)
    return replace(source, record=record, dropped=table[dropped])


def _listed_source(table: pd.DataFrame, path: Path, origin: str, options: DataOptions, notes: Notes) -> Source:
    if origin.lower().endswith(".npz") or (built_in.is_built_in(origin) and not Path(origin).is_dir()):
        arrays = open_source(options.model_copy(update={"source": origin}), None, notes)
        return listed_in(table, path.stem, arrays, options, notes)
    return table_source(table, path.stem, Path(origin).expanduser() if origin else path.parent, options, notes)


def _built_in_source(options: DataOptions, notes: Notes) -> Source:
    name = options.source.lower()
    if name == "digits":
        return array_source(name, built_in.digits(), options, notes)
    if name == built_in.medmnist_name(name):
        arrays = open_npz(built_in.medmnist_file(name, int(np.max(options.size or 0))), ARRAY_NAMES)
        return array_source(name, arrays, options, notes, built_in.medmnist_classes(name))
    if name.endswith("mnist3d"):
        raise InputError(f"{name} is 3D data, and only 2D images can be read. Choose one of the 2D sets.")
    if name.isalnum():
        raise InputError(f"no file or folder has this name: {unknown('data set', name, built_in.catalogue())}")
    raise InputError(f"there is no file or folder at {Path(options.source).expanduser().absolute()}. Check the path.")


def _npz_source(path: Path, options: DataOptions, notes: Notes) -> Source:
    known = built_in.medmnist_name(path.name)
    names = built_in.medmnist_classes(known) if known else ()
    source = array_source(path.stem, open_npz(path, ARRAY_NAMES), options, notes, names)
    numbers = set(source.table.get("label", ())) - {""}
    if not names or (source.finding_columns != names and numbers != set(map(str, range(len(names))))):
        return replace(source, class_names=())
    if not options.classes:
        notes.add(f"The class names are those of {known}, going by the file's name.")
    return source
