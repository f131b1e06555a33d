import numpy as np
import pytest

from lnrobust.errors import InputError
from tests.data.samples import by_id, in_memory, notes, read

PATIENTS = {
    "Patient Gender": ["M", "m", "F", "", "M ", "NA"] * 2,
    "Patient Age": ["１９．０", "20.0", "059Y", "#DIV/0!", "60,5", "006M"] * 2,
    "site": ["upper arm", "ear"] * 5 + ["ear", "nose"],
    "weight": range(50, 62),
}


def load(**options):
    arrays = in_memory([0, 1] * 6, **PATIENTS) | {"split": ["train"] * 6 + ["val"] * 3 + ["test"] * 3}
    return read("mine", arrays, **options)


def test_attributes_are_merged_banded_and_never_missing():
    data = load(attributes=["sex", "age"])
    assert data.train.attributes.to_dict("list") == {
        "sex": ["M", "M", "F", "unknown", "M", "unknown"],
        "age": ["<20", "20 to <40", "40 to <60", "unknown", "60 to <80", "<20"],
    }
    assert "'M' = 'm'" in notes(data)


def test_bands_are_the_studys_or_else_quartiles():
    data = load(attributes=["age", "weight"], bands={"age": [50]})
    assert data.train.attributes["age"].tolist() == ["<50", "<50", "≥50", "unknown", "≥50", "<50"]
    weights = list(by_id(data, lambda split: split.attributes["weight"]).values())
    assert np.unique(weights, return_counts=True)[1].tolist() == [3, 3, 3, 3]


def test_nothing_is_an_attribute_unless_it_is_named():
    assert load().train.attributes.shape == (6, 0)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ({}, [0, 1, 2, 3, 4, 5]),
        ({"sex": "m"}, [0, 1, 4]),
        ({"patient_gender": ["f", "Unknown"]}, [2, 3, 5]),
        ({"age": 20}, [1]),
        ({"age": "<20"}, [0, 5]),
        ({"age": {"min": 20, "max": 59}}, [1, 2]),
        ({"age": {"min": 60}}, [4]),
        ({"sex": "M", "site": "Upper  Arm"}, [0, 4]),
        ({"site": "nose"}, []),
    ],
)
def test_select(where, rows):
    assert np.flatnonzero(load(attributes=["age"]).train.select(where)).tolist() == rows


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"height": 1}, "Choose from: .*site, weight"),
        ({"site": "toe"}, "Choose from: ear, nose, upper arm"),
        ({"site": {"min": 1}}, "a range needs numbers"),
        ({"age": {"mim": 1}}, "Did you mean 'min'"),
        ({"age": {"min": 60, "max": 20}}, "`min` the lower"),
    ],
)
def test_a_group_that_does_not_exist_is_refused(where, cause):
    with pytest.raises(InputError, match=cause):
        load().train.select(where)


def test_take_keeps_every_field_in_step():
    split = load(attributes=["sex"], unit="site", merge={"zero": 0}).train.take(np.array([3, 2]))
    assert (split.ids.tolist(), split.labels.tolist(), split.units.tolist()) == (["3", "2"], [1, 0], [1, 0])
    assert split.attributes["sex"].to_dict() == {0: "unknown", 1: "F"}
    assert split.subclasses["0"].to_dict() == {0: False, 1: True}
    assert split.select({"site": "ear"}).tolist() == [True, False]
    assert split.labels_from("label").tolist() == [1, 0]
