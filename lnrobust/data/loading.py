"""From options to a `Dataset`."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lnrobust.data import built_in
from lnrobust.data.dataset import Dataset, Split
from lnrobust.data.images import Images
from lnrobust.errors import InputError, unknown
from lnrobust.study import DataOptions

SIDES = ("train", "val", "test")


def load(options: DataOptions, arrays: Mapping[str, Any] | None = None) -> Dataset:
    """Read a source. `arrays`, in the npz layout, replaces it, and `options.source` is then only a name."""
    name, path = options.source, Path(options.source).expanduser()
    known = None
    if arrays is None and name == "digits":
        arrays = built_in.digits()
    elif arrays is None:
        known = built_in.medmnist_name(path.name)
        if known == name:
            path = built_in.medmnist_file(name, options.size)
        elif not path.is_file():
            raise InputError(f"no file is at {path}, so: {unknown('data set', name, built_in.catalogue())}")
        else:
            name = path.stem
        try:
            arrays = dict(np.load(path, allow_pickle=False))
        except (ValueError, OSError, zipfile.BadZipFile) as error:
            raise InputError(f"cannot read {path} as an npz: {error}") from error
    labels = [np.asarray(arrays[f"{side}_labels"]).reshape(-1) for side in SIDES]
    values = np.unique(np.concatenate(labels))
    classes, notes = options.classes or tuple(map(str, values)), []
    if known and not options.classes and len(built_in.medmnist_classes(known)) == len(values):
        classes = built_in.medmnist_classes(known)
        if known != options.source:
            notes.append(f"The class names are those of {known}, going by the file's name.")
    splits = []
    for side, side_labels in zip(SIDES, labels, strict=True):
        pixels = np.asarray(arrays[f"{side}_images"])
        images = Images.from_array(pixels if pixels.ndim == 4 else pixels[..., None])
        splits.append(Split(images, np.searchsorted(values, side_labels).astype(np.int64), classes))
    return Dataset(name, splits[0], splits[1], splits[2], tuple(notes))
