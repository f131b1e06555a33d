import numpy as np
import pytest

from lnrobust.errors import InputError
from tests.data.samples import (
    by_id,
    in_memory,
    labels_by_id,
    notes,
    picture,
    read,
    refusal,
    save,
    splits,
    table_with_images,
    write_csv,
)

LESIONS = ["nv"] * 30 + ["mel"] * 20 + ["bcc"] * 10 + ["df"] * 5


def first_labels(data, count, name="{}"):
    """The labels of the first rows, with None for those that were left out."""
    return [labels_by_id(data).get(name.format(row)) for row in range(count)]


def test_spellings_are_merged_and_reported():
    data = read("mine", in_memory(["Melanoma", "melanoma ", "MELANOMA", "Melanoma", "1", "1.0"] * 5))
    assert data.classes == ("1", "Melanoma")
    assert "'Melanoma' = 'melanoma' = 'MELANOMA', '1' = '1.0'" in notes(data)


def test_choosing_classes_sets_their_order_and_counts_the_rest():
    data = read("mine", in_memory(LESIONS), classes=["NV", "bcc"])
    assert data.classes == ("nv", "bcc")
    assert "Left out 25 rows of the classes that were not chosen: df, mel" in notes(data)


def test_the_commonest_classes():
    assert read("mine", in_memory(LESIONS), commonest=3).classes == ("bcc", "mel", "nv")


def test_one_class_against_the_rest():
    data = read("mine", in_memory(LESIONS), merge={"melanoma": "mel", "other": "rest"})
    assert data.classes == ("other", "melanoma")
    for split in splits(data):
        assert split.subclasses.idxmax(axis=1).tolist() == [LESIONS[int(row)] for row in split.ids]
        assert np.array_equal(split.labels, split.subclasses["mel"])


def test_classes_that_are_not_merged_stay():
    assert read("mine", in_memory(LESIONS), merge={"cancer": ["mel", "bcc"]}).classes == ("cancer", "df", "nv")
    assert read("mine", in_memory(LESIONS)).train.subclasses is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"classes": ["mell", "nv"]}, "Did you mean 'mel'?"),
        ({"classes": ["nv", "NV"]}, "twice"),
        ({"classes": ["nv"]}, "only the class 'nv'"),
        ({"merge": {"a": ["mel"], "b": ["mel"]}}, "into two classes"),
        ({"merge": {"a": "rest", "b": "rest"}}, "Only one class"),
        ({"multi_label": "finding"}, "name a finding"),
        ({"multi_label": "abnormal"}, "is marked as normal"),
    ],
)
def test_choices_that_make_no_sense_are_refused(options, cause):
    assert cause in refusal("mine", in_memory(LESIONS), **options)


def test_a_column_of_ids_is_not_taken_for_classes():
    assert "the limit is 2,000" in refusal("mine", in_memory(np.arange(2001)))


def test_a_second_label_column_follows_the_same_rules():
    arrays = in_memory(LESIONS, reader=["MEL ", "nv", "scar", "melanoma", "df"] * 13, other=["mel", ""] * 32 + ["?"])
    data = read("mine", arrays, merge={"melanoma": "mel", "other": "rest"})
    labels = by_id(data, lambda split: split.labels_from("Reader"))
    assert [labels[row] for row in "01234"] == [1, 0, 0, 1, 0]
    with pytest.raises(InputError, match="'other' has no class in"):
        data.train.labels_from("other")
    with pytest.raises(InputError, match="'scar'"):
        read("mine", arrays).train.labels_from("reader")


def test_a_second_column_may_hold_the_numbers_of_named_classes():
    split = read("mine", in_memory([0, 1] * 10, reader=[1, "no"] * 10), classes=["no", "yes"]).train
    assert np.array_equal(split.labels_from("reader"), 1 - split.labels)


@pytest.fixture
def nih(tmp_path):
    cells = ["No Finding", "Mass", "Effusion|Mass", "effusion", "Effusion", "Hernia | Mass"] * 8
    return table_with_images(tmp_path, **{"Finding Labels": cells, "Patient ID": np.arange(48) // 2, "second": cells})


@pytest.mark.parametrize(
    ("rule", "classes", "labels"),
    [
        ("abnormal", ("normal", "abnormal"), [0, 1, 1, 1, 1, 1]),
        ({"finding": "effusion"}, ("no Effusion", "Effusion"), [0, 0, 1, 1, 1, 0]),
        ("single", ("No Finding", "Effusion", "Mass"), [0, 2, None, 1, 1, None]),
    ],
)
def test_findings_in_one_cell(nih, rule, classes, labels):
    data = read(nih, multi_label=rule)
    assert data.classes == classes
    assert first_labels(data, 6, "{}.png") == [None if label is None else classes[label] for label in labels]
    assert ("Left out 16 rows with several findings" in notes(data)) == (None in labels)
    assert np.array_equal(data.train.labels_from("second"), data.train.labels)


def test_findings_become_subclasses(nih):
    subclasses = by_id(read(nih, multi_label="abnormal"), lambda split: split.subclasses.to_dict("records"))
    assert subclasses["2.png"] == {"Effusion": True, "Hernia": False, "Mass": True}


def test_findings_need_a_rule(nih):
    assert "'Effusion|Mass'. Say how to get one label" in refusal(nih)


@pytest.fixture
def chexpert(tmp_path):
    rows = [
        ("1.0", "", "0.0", "1.0"),
        ("", "1.0", "", ""),
        ("", "-1.0", "0.0", ""),
        ("", "-1.0", "1.0", ""),
        ("", "0.0", "1.0", ""),
        ("", "", "", "1.0"),
    ] * 10
    paths = [f"CheXpert-v1.0/train/patient{row // 2:05}/study{row % 2}/view1_frontal.jpg" for row in range(len(rows))]
    for seed, path in enumerate(paths):
        save(tmp_path / path, picture(seed))
    names = ("No Finding", "Edema", "Pleural Effusion", "Support Devices")
    marks = dict(zip(names, zip(*rows, strict=True), strict=True))
    return write_csv(tmp_path / "CheXpert-v1.0/train.csv", Path=paths, **marks), paths


@pytest.mark.parametrize(
    ("rule", "labels"),
    [
        ("abnormal", [0, 1, None, 1, 1, None]),
        ({"rule": "abnormal", "uncertain": "negative"}, [0, 1, 0, 1, 1, None]),
        ({"finding": "edema"}, [0, 1, None, None, 0, 0]),
        ({"finding": "Edema", "uncertain": "positive", "blank": "drop"}, [None, 1, 1, 1, 0, None]),
        ({"finding": "Support Devices"}, [1, 0, 0, 0, 0, 1]),
        ("single", [0, 1, None, None, 2, None]),
    ],
)
def test_a_column_per_finding(chexpert, rule, labels):
    table, paths = chexpert
    data = read(table, multi_label=rule)
    found = by_id(data, lambda split: split.labels)
    assert [found.get(path) for path in paths[:6]] == labels
    assert None not in labels or f"Left out {10 * labels.count(None)} rows" in notes(data)


def test_chexperts_patients_come_from_its_paths(chexpert):
    table, paths = chexpert
    units = by_id(read(table, multi_label={"finding": "Support Devices"}), lambda split: split.units)
    assert [units[path] for path in paths[:4]] == [0, 0, 1, 1]
    assert "a column per finding" in refusal(table)


def test_a_mark_that_means_nothing_is_refused():
    arrays = in_memory([0, 1] * 10, mass=[1, 0] * 10, cyst=["maybe"] * 20)
    assert "'cyst' has the value 'maybe'" in refusal(
        "mine", arrays, multi_label={"rule": "abnormal", "columns": ["mass", "cyst"]}
    )


def test_chestmnist(tmp_path):
    labels = np.zeros((40, 14), np.uint8)
    labels[1::4, 2] = labels[2::4, 2] = labels[2::4, 4] = labels[3::4, 4] = 1
    np.savez(tmp_path / "chestmnist.npz", **in_memory(labels))
    assert "Say how to get one label" in refusal(tmp_path / "chestmnist.npz")
    for rule, expected in [
        ("abnormal", ["normal", "abnormal", "abnormal", "abnormal"]),
        ({"finding": "Mass"}, ["no mass", "no mass", "mass", "mass"]),
        ("single", ["normal", "effusion", None, "mass"]),
    ]:
        assert first_labels(read(tmp_path / "chestmnist.npz", multi_label=rule), 4) == expected
