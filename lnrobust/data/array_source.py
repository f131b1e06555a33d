"""Sources whose images are arrays, in memory or in an npz."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lnrobust.data import columns, spelling
from lnrobust.data.image_arrays import Stack, check_stack, read_stacks
from lnrobust.data.metadata import join
from lnrobust.data.notes import Notes
from lnrobust.data.npz import Member
from lnrobust.data.sides import SIDES, side_named
from lnrobust.data.source import Source
from lnrobust.data.table import read_table, text_table
from lnrobust.errors import InputError
from lnrobust.study import DataOptions

_PREFIXES = (*(f"{side}_" for side in SIDES), "")
ARRAY_NAMES = {"split"} | {prefix + kind for prefix in _PREFIXES for kind in ("images", "labels")}


def array_source(
    name: str, arrays: Mapping[str, Any], options: DataOptions, notes: Notes, class_names: tuple[str, ...] = ()
) -> Source:
    """Read `train_images`, `train_labels` and so on, or `images` with optional `labels` and `split`."""
    prefixes = [""] if "images" in arrays else [prefix for prefix in _PREFIXES if f"{prefix}images" in arrays]
    stacks = {prefix: _stack(arrays, f"{prefix}images") for prefix in prefixes}
    stacks = {prefix: stack for prefix, stack in stacks.items() if stack.shape[0]}
    if not stacks:
        raise InputError(
            f"{name} has no images. Name the arrays `images` and `labels`, "
            "or `train_images`, `train_labels`, `val_images` and so on."
        )
    parts = [_rows(arrays, prefix, stack.shape[0]) for prefix, stack in stacks.items()]
    table, findings = _name_label_columns(text_table(pd.concat(parts)), options.classes or class_names)
    keys = table["index"] if "" in stacks else table["split"] + "/" + table["index"]
    if (metadata := _metadata(arrays, options, notes)) is not None:
        table = _join(table, keys, metadata, notes)
    # Numbers within a split stop being unique once the rows are split afresh.
    ids = table["index"] if options.split in (None, "split") else keys
    read = partial(read_stacks, list(stacks.values()), options=options)
    return Source(name, table, ids, read, keys.rename("image"), class_names=class_names, finding_columns=findings)


def listed_in(table: pd.DataFrame, name: str, arrays: Source, options: DataOptions, notes: Notes) -> Source:
    """Take the rows of `arrays` that a table names, as `train/17`. The table's columns replace the arrays' own."""
    ids = table[columns.required("image", options.image, table)]
    rows = ids.map(dict(zip(arrays.addresses, arrays.table.index, strict=True)))
    notes.bad_rows(ids[rows.isna()].tolist(), f"whose image is not in {arrays.origin}", "Name images like train/17")
    again = rows.notna() & rows.duplicated()
    notes.bad_rows(ids[again].tolist(), "with the same image as an earlier row", "Keep one row per image")
    kept = rows.notna() & ~again
    table = table[kept].set_axis(rows[kept].astype(int))
    table = table.join(arrays.table.drop(columns=[*table, "label", *arrays.finding_columns], errors="ignore"))
    ids = table[ids.name]
    return replace(arrays, name=name, table=table, ids=ids, addresses=ids, finding_columns=())


def _stack(arrays: Mapping[str, Any], name: str) -> Stack:
    stack = arrays[name] if isinstance(arrays[name], Member) else _array(arrays, name)
    if stack.shape[:1] != (0,):
        check_stack(name, stack)
    return stack


def _array(arrays: Mapping[str, Any], name: str) -> np.ndarray:
    try:
        return arrays[name].read() if isinstance(arrays[name], Member) else np.asarray(arrays[name])
    except ValueError as error:
        raise InputError(f"the entries of `{name}` differ in shape. Bring them to one.") from error


def _per_image(arrays: Mapping[str, Any], name: str, count: int) -> np.ndarray:
    values = _array(arrays, name)
    if values.shape[:1] != (count,) or values.ndim > 2:
        raise InputError(f"`{name}` has the shape {values.shape}, for {count:,} images. Give one entry per image.")
    return values.reshape(count, -1)


def _rows(arrays: Mapping[str, Any], prefix: str, count: int) -> pd.DataFrame:
    """Tabulate one stack. Its labels go into columns that are numbered for now."""
    labels = _per_image(arrays, f"{prefix}labels", count) if f"{prefix}labels" in arrays else None
    rows = pd.DataFrame(labels, index=range(count))
    rows["index"] = range(count)
    if prefix:
        rows["split"] = prefix.removesuffix("_")
    elif "split" in arrays:
        rows["split"] = _per_image(arrays, "split", count)[:, 0]
    return rows


def _name_label_columns(table: pd.DataFrame, names: tuple[str, ...]) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Make one column `label`, or else a column per finding, whose names are returned too."""
    numbered = [column for column in table if column.isdecimal()]
    if len(numbered) <= 1:
        return table.rename(columns={"0": "label"}), ()
    ones, zeros = table[numbered].isin(["1", "True"]), table[numbered].isin(["0", "False"])
    if (ones | zeros).all(axis=None) and (ones.sum(axis=1) == 1).all():
        return table.drop(columns=numbered).assign(label=ones.idxmax(axis=1)), ()
    findings = names if len(names) == len(numbered) else tuple(f"finding {number}" for number in numbered)
    return table.rename(columns=dict(zip(numbered, findings, strict=True))), findings


def _metadata(arrays: Mapping[str, Any], options: DataOptions, notes: Notes) -> pd.DataFrame | None:
    if "metadata" in arrays:
        return text_table(pd.DataFrame(arrays["metadata"]))
    return read_table(Path(options.metadata).expanduser(), notes) if options.metadata else None


def _join(table: pd.DataFrame, keys: pd.Series, metadata: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    if "/" in keys.iloc[0]:
        split, index = (metadata.pop(columns.find(name, metadata)) for name in ("split", "index"))
        return join(table, keys, metadata, split.map(side_named) + "/" + index.map(spelling.key), notes)
    if len(metadata) != len(table):
        raise InputError(f"the metadata has {len(metadata):,} rows, for {len(table):,} images. Give a row per image.")
    # It may number the images, or be a leftover of `reset_index`, and a wrong guess would mix up the patients.
    if "index" in metadata and metadata.pop("index").tolist() != keys.tolist():
        raise InputError(
            "the metadata's rows are taken in the images' order, but its column `index` is in another. "
            "Sort the rows by that column, or drop it."
        )
    return join(table, keys, metadata, keys, notes)
