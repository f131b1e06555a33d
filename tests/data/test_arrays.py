import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.data.samples import (
    by_id,
    in_memory,
    labels_by_id,
    notes,
    npz_arrays,
    picture,
    pixels_by_id,
    read,
    refusal,
    splits,
    write_csv,
)


@pytest.fixture
def npz(tmp_path):
    def write(arrays, name="set.npz"):
        np.savez_compressed(tmp_path / name, **arrays)
        return tmp_path / name

    return write


def test_an_npz_keeps_its_rows_and_equals_the_same_arrays_in_memory(npz):
    arrays = npz_arrays(classes=(1, 26, 2))
    data = read(npz(arrays))
    assert (data.name, data.classes, data.notes) == ("set", ("1", "2", "26"), ())
    assert np.array_equal(data.val.images.read()[..., 0], arrays["val_images"])
    assert data.val.labels.tolist() == [0, 2, 1, 0, 2, 1, 0]
    assert data.val.ids.tolist() == list("0123456")
    assert read("mine", arrays).digest == data.digest


def test_the_digest_follows_pixels_labels_and_units_only():
    arrays = in_memory([0, 1] * 10, sex=["F", "M", "M", "F"] * 5, visit=np.arange(20) // 2)
    arrays["split"] = np.repeat(["train", "val", "test"], [12, 4, 4])
    plain = read("one", arrays).digest
    assert read("two", arrays, classes=["no", "yes"], attributes=["sex"]).digest == plain
    changes = {"images": arrays["images"] ^ 1, "labels": [1, 0] * 10, "split": arrays["split"][::-1]}
    changed = [read("one", arrays | {name: value}).digest for name, value in changes.items()]
    assert len({plain, *changed, read("one", arrays, unit="visit").digest}) == 5


def test_classes_name_the_numbers_even_if_one_has_no_images():
    data = read("mine", npz_arrays(classes=(0, 2)), classes=["a", "b", "c"])
    assert (data.classes, set(data.train.labels)) == (("a", "b", "c"), {0, 2})
    assert "b (no training or test images)" in notes(data)


def test_a_medmnist_file_name_gives_class_names_if_their_count_fits(npz):
    data = read(npz(npz_arrays(range(7)), "dermamnist-rebuilt.npz"))
    assert data.classes == ("akiec", "bcc", "bkl", "df", "mel", "nv", "vasc")
    assert "going by the file's name" in notes(data)
    assert read(npz(npz_arrays(range(7)), "dermamnist.npz"), classes=["nv", "mel"]).classes == ("nv", "mel")
    assert read(npz(npz_arrays(), "dermamnist-two.npz")).classes == ("0", "1")


FORMS = {
    "fractions": lambda images: images / 255,
    "floats": lambda images: images.astype(np.float32),
    "floats on their own scale": lambda images: images / 50,
    "12 bits": lambda images: np.rint(images * (4095 / 255)).astype(np.uint16),
    "16 bits": lambda images: images.astype(">u2") * 257,
    "signed": lambda images: images.astype(int) * 4 - 1000,
    "channels first": lambda images: images.transpose(0, 3, 1, 2),
    "alpha": lambda images: np.concatenate([images, np.full_like(images[..., :1], 255)], axis=3),
    "column order": np.asfortranarray,
}


@pytest.mark.parametrize("form", FORMS)
def test_other_types_and_layouts_give_the_same_pixels(npz, form):
    arrays = npz_arrays(shape=(6, 6, 3))
    other = {name: FORMS[form](array) if "images" in name else array for name, array in arrays.items()}
    assert read("mine", other).digest == read(npz(other)).digest == read("mine", arrays).digest


def test_arrays_are_resized_like_files():
    arrays = npz_arrays(shape=(6, 6, 3))
    expected = Image.fromarray(arrays["test_images"][2]).convert("L").resize((4, 4), Image.Resampling.LANCZOS)
    data = read("mine", arrays, size=4, colour="grey", resampling="lanczos")
    assert np.array_equal(data.test.images.read()[2, ..., 0], expected)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["nv", "mel"] * 10, ("mel", "nv")),
        (pd.Series(["nv", "mel"] * 10, dtype="category"), ("mel", "nv")),
        (np.array([b"nv", b"mel"] * 10), ("mel", "nv")),
        ([1.0, 0.0] * 10, ("0", "1")),
        ([True, False] * 10, ("False", "True")),
        ([[0, 1], [1, 0]] * 10, ("0", "1")),
    ],
)
def test_labels_of_any_type(labels, classes):
    data = read("mine", in_memory(labels))
    assert data.classes == classes
    assert labels_by_id(data) == {str(row): classes[1 - row % 2] for row in range(20)}


def test_a_missing_label_is_refused():
    assert "1 row with no label: 20" in refusal("mine", in_memory([0, 1] * 10 + [np.nan]))


def test_metadata_is_joined_on_split_and_index(npz, tmp_path):
    metadata = write_csv(
        tmp_path / "meta.csv", split=["Test", "validation", "train"], index=[1, 1, 2], site=["ear", "face", "back"]
    )
    data = read(npz(npz_arrays()), metadata=str(metadata), attributes=["site"])
    sites = [split.attributes["site"][:3].tolist() for split in splits(data)]
    assert sites == [["unknown", "unknown", "back"], ["unknown", "face", "unknown"], ["unknown", "ear", "unknown"]]


def test_a_metadata_frame_goes_by_position():
    arrays, frame = in_memory([0, 1] * 10), pd.DataFrame({"grade": [1.0, 2.0, None, 2.0] * 5}, index=range(100, 120))
    grades = by_id(read("mine", arrays | {"metadata": frame}, attributes="grade"), lambda split: split.attributes.grade)
    assert [grades[row] for row in "0123"] == ["1", "2", "unknown", "2"]
    assert "19 rows, for 20 images" in refusal("mine", arrays | {"metadata": frame[1:]})
    assert "Sort the rows" in refusal("mine", arrays | {"metadata": frame.reset_index()})


def test_ids_stay_unique_when_an_npz_is_split_afresh():
    assert len(labels_by_id(read("mine", npz_arrays(), split="none"))) == 28


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"train_images": np.zeros((14, 6, 6, 6), np.uint8)}, "3D data"),
        ({"train_images": np.zeros((14, 36), np.uint8)}, "(n, height, width)"),
        ({"train_images": np.full((14, 6, 6), np.nan)}, "NaN"),
        ({"train_images": np.zeros((14, 5, 5), np.uint8)}, "Set `size`"),
        ({"train_labels": np.zeros(13)}, "for 14 images"),
        ({"train_labels": np.array([{}] * 14)}, "pickled"),
        ({"train_labels": np.zeros(14)}, "train split has only the class '0'"),
    ],
)
def test_unusable_arrays_are_refused(npz, change, cause):
    assert cause in refusal(npz(npz_arrays() | change))


def test_an_npz_with_other_names_is_refused(npz):
    assert "Name the arrays" in refusal(npz({"x": np.zeros((3, 4, 4))}))


@pytest.mark.parametrize(
    "damage", [lambda content: content[:-100], lambda content: content[:400] + b"xx" + content[402:]]
)
def test_a_damaged_npz_is_refused(npz, damage):
    path = npz(npz_arrays())
    path.write_bytes(damage(path.read_bytes()))
    assert "truncated, damaged" in refusal(path)


def test_a_damaged_npz_leaves_no_wrong_pixels_in_the_cache(tmp_path):
    path, images = tmp_path / "set.npz", picture(0, (80, 256, 256))
    np.savez(path, images=images, labels=[0, 1] * 40)
    whole = path.read_bytes()
    path.write_bytes(whole[:1000] + bytes(100) + whole[1100:])
    assert "damaged" in refusal(path)
    path.write_bytes(whole)
    assert np.array_equal(pixels_by_id(read(path))["0"][..., 0], images[0])


def test_a_large_npz_is_streamed(tmp_path):
    images = picture(0, (1000, 256, 256))
    np.savez(tmp_path / "large.npz", images=images, labels=[0, 1] * 500)
    tracemalloc.start()
    data = read(tmp_path / "large.npz")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < images.nbytes / 3
    assert np.array_equal(data.val.images.read()[..., 0], images[data.val.ids.astype(int)])
