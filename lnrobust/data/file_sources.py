"""Sources whose images are files: folders, and tables that name them."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import pandas as pd

from lnrobust.data import columns
from lnrobust.data.image_files import read_files
from lnrobust.data.locating import ImageTree
from lnrobust.data.metadata import join
from lnrobust.data.notes import Notes, first_few
from lnrobust.data.sides import side_named
from lnrobust.data.source import Source
from lnrobust.data.table import read_table
from lnrobust.errors import InputError
from lnrobust.study import DataOptions
from lnrobust.text import counted

_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_CHEXPERT_PATIENT = r"(patient\d+)[/\\]study\d+"


def folder_source(folder: Path, options: DataOptions, notes: Notes) -> Source:
    """Read `class/*` or `side/class/*`. Images that lie in no class folder have no label."""
    tree = ImageTree(folder)
    if tree.unreadable:
        raise InputError(f"cannot list {first_few(tree.unreadable)}. Check the permissions.")
    if not tree.images:
        raise InputError(f"{folder} holds no PNG, JPEG, TIFF, BMP or DICOM images. Check the path.")
    if garbled := [inside for inside in tree.images if _UNDECODED_BYTE.search(inside)]:
        raise InputError(f"some file names are not UTF-8: {first_few(garbled)}. Rename them.")
    table = pd.DataFrame({"image": list(tree.images)})
    tops = {inside.split("/")[0] for inside in tree.images if "/" in inside}
    has_sides = "train" in map(side_named, tops) or all(map(side_named, tops))
    for depth, column in enumerate(["split", "label"] if has_sides else ["label"]):
        names = [_folder_at(inside, depth) for inside in tree.images]
        if any(names):
            table[column] = names
    if "label" in table and options.label is None:
        _note_what_is_ignored(tree, table["label"], has_sides, notes)
    files = pd.Series(list(tree.images.values()))
    return _source(tree.root.name, table, table["image"], files, tree, options, notes)


def table_source(table: pd.DataFrame, name: str, folder: Path, options: DataOptions, notes: Notes) -> Source:
    """Find the images that a table names under `folder`."""
    ids = table[columns.required("image", options.image, table)]
    tree = ImageTree(folder)
    files = ids.map(tree.find)
    if files.isna().all():
        raise InputError(
            f"none of the images in the column '{ids.name}' ({first_few(_describe(ids), 3)}) is under {tree.root}. "
            "Set `image_folder` to where they are, or `image` to the column that names them."
        )
    patients = ids.str.extract(_CHEXPERT_PATIENT, expand=False)
    if patients.notna().any() and not columns.recognise("unit", table):
        table = table.assign(patient=patients.fillna(""))
    return _source(name, table, ids, files, tree, options, notes)


def _source(
    name: str,
    table: pd.DataFrame,
    ids: pd.Series,
    files: pd.Series,
    tree: ImageTree,
    options: DataOptions,
    notes: Notes,
) -> Source:
    found = files.map(lambda file: isinstance(file, Path) and file.exists())  # a link may lead nowhere
    notes.bad_rows(_describe(ids[~found]), "whose image is missing", f"Put the files under {tree.root}")
    again = found & files.duplicated()
    notes.bad_rows(_describe(ids[again]), "with the same image as an earlier row", "Keep one row per image")
    kept = found & ~again
    table, ids, files = table[kept], ids[kept], files[kept]
    if options.metadata:
        metadata = read_table(Path(options.metadata).expanduser(), notes)
        # `image` may have been meant for the source's table alone.
        only_the_sources = options.image == ids.name and ids.name not in metadata
        column = columns.required("image", None if only_the_sources else options.image, metadata)
        partners = metadata[column].map(lambda cell: str(tree.find(cell)))
        if column in table:
            del metadata[column]
        table = join(table, files.map(str), metadata, partners, notes)
    read = partial(read_files, files, root=tree.root, options=options, notes=notes)
    return Source(name, table, ids, read, ids, str(tree.root))


def _folder_at(inside: str, depth: int) -> str:
    folders = inside.split("/")[:-1]
    return folders[depth].strip() if depth < len(folders) else ""


def _note_what_is_ignored(tree: ImageTree, labels: Iterable[str], has_sides: bool, notes: Notes) -> None:
    depth = int(has_sides)
    class_folders = {
        _folder_at(f"{inside}/", depth) for inside in tree.folders if not has_sides or side_named(inside.split("/")[0])
    }
    if empty := sorted(class_folders - {"", *labels}):
        notes.add(f"Classes that cannot be judged, as their folders hold no images: {first_few(empty)}.")
    if others := sum(bool(_folder_at(inside, depth)) for inside in tree.others):
        notes.add(f"Passed over {counted(others, 'file')} in the class folders, in no known image format.")


def _describe(ids: pd.Series) -> list[str]:
    return [cell or f"a blank in row {row}" for row, cell in ids.items()]
