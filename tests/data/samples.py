"""Small files for the reader's tests."""

import csv

import numpy as np
import pydicom
import pytest
from PIL import Image

from lnrobust.data import load
from lnrobust.errors import InputError
from lnrobust.study import DataOptions


def read(source, arrays=None, **options):
    return load(DataOptions.parse({"source": str(source), **options}, "data"), arrays)


def refusal(source, arrays=None, **options):
    with pytest.raises(InputError) as caught:
        read(source, arrays, **options)
    return str(caught.value)


def splits(data):
    return data.train, data.val, data.test


def by_id(data, values):
    """Map each id, on whichever side, to its entry in `values(split)`."""
    return {name: value for split in splits(data) for name, value in zip(split.ids, values(split), strict=True)}


def labels_by_id(data):
    return by_id(data, lambda split: [split.classes[label] for label in split.labels])


def pixels_by_id(data):
    return by_id(data, lambda split: split.images.read())


def notes(data):
    return "\n".join(data.notes)


def picture(seed, shape=(8, 8)):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def class_folders(folder, **sizes):
    """Write class/N.png, ten each of `a` and `b` by default."""
    names = [f"{name}/{number}.png" for name, size in (sizes or {"a": 10, "b": 10}).items() for number in range(size)]
    for seed, name in enumerate(names):
        save(folder / name, picture(seed))
    return folder


def write_csv(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def table_with_images(folder, **columns):
    """Write a CSV whose column `image` holds 0.png, 1.png and so on, and those files."""
    names = [f"{row}.png" for row in range(len(next(iter(columns.values()))))]
    for seed, name in enumerate(names):
        save(folder / "images" / name, picture(seed))
    return write_csv(folder / "labels.csv", image=names, **columns)


def in_memory(labels, **columns):
    arrays = {"images": picture(0, (len(labels), 4, 4)), "labels": labels}
    return arrays | {"metadata": columns} if columns else arrays


def npz_arrays(classes=(0, 1), shape=(6, 6)):
    arrays = {}
    for seed, (side, count) in enumerate({"train": 14, "val": 7, "test": 7}.items()):
        arrays[f"{side}_images"] = picture(seed, (count, *shape))
        arrays[f"{side}_labels"] = np.resize(classes, (count, 1))
    return arrays


def save_dicom(path, pixels, interpretation="MONOCHROME2", bits=12, **tags):
    dicom = pydicom.Dataset()
    dicom.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dicom.set_pixel_data(pixels, interpretation, bits)
    dicom.update(tags)
    dicom.save_as(path, enforce_file_format=True)
