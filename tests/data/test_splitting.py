from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lnrobust.data import folds
from tests.data.samples import by_id, in_memory, notes, read, refusal, splits

LABELS = ["a"] * 120 + ["b"] * 60 + ["c"] * 20
SEXES = ["F", "M", "M", "M"] * 49 + ["F", "M", "", ""]


def class_counts(split):
    return np.bincount(split.labels).tolist()


def group_counts(*sides):
    return Counter(pair for split in sides for pair in zip(split.labels, split.attributes["sex"], strict=True))


def crosses(data, units):
    sides = [{units[int(row)] for row in split.ids} for split in splits(data)]
    return sum(map(len, sides)) > len(set.union(*sides))


def test_a_drawn_split_is_stratified_and_seeded():
    data = read("mine", in_memory(LABELS))
    assert [class_counts(split) for split in splits(data)] == [[84, 42, 14], [12, 6, 2], [24, 12, 4]]
    assert read("mine", in_memory(LABELS)).digest == data.digest != read("mine", in_memory(LABELS), split_seed=1).digest
    assert class_counts(read("mine", in_memory(LABELS), shares=[2, 1, 1]).test) == [30, 15, 5]


@pytest.mark.parametrize("column", ["Patient ID", "lesion_id"])
def test_a_known_unit_column_is_used_unasked(column):
    units = [f"secret{row % 50}" for row in range(200)]
    arrays = in_memory(LABELS, **{column: units})
    data = read("mine", arrays)
    assert not crosses(data, units)
    assert column in notes(data)
    assert "secret" not in notes(data)
    assert crosses(read("mine", arrays, unit="none"), units)


def test_a_missing_patient_falls_back_on_the_lesion_and_then_on_the_row():
    arrays = in_memory([0, 1] * 30, patient_id=["p1", "P1"] + [""] * 58, lesion_id=["x", "y", "z", "z"] + ["NA"] * 56)
    data = read("mine", arrays)
    units = by_id(data, lambda split: split.units)
    assert [units[row] for row in "012345"] == [0, 0, 1, 1, 2, 3]
    assert "missing in 56 rows" in notes(data)


def test_a_given_split_that_leaks_is_used_and_reported():
    sides = ["train"] * 4 + ["Validation"] * 2 + ["test"] * 4
    data = read("mine", in_memory([0, 1] * 5, patient=[1, 1, 2, 3, 4, 5, 1, 4, 6, 6], split=sides))
    assert data.test.ids.tolist() == list("6789")
    assert data.unit_disjoint_test.tolist() == [False, False, True, True]
    assert "2 units on more than one side: 2 of 4 test images" in notes(data)


def test_a_missing_side_is_carved_with_whole_units():
    units = np.arange(200) // 5
    sides = np.where(units % 4 == 0, "val", "train")
    data = read("mine", in_memory(LABELS, patient=units, split=sides))
    assert len(data.val) == 50
    assert len(data.test) == pytest.approx(150 * 2 / 9, abs=5)
    assert not crosses(data, units)


def test_an_unknown_side_is_refused_unless_the_column_is_about_something_else():
    assert "199 ('holdout')" in refusal("mine", in_memory(LABELS, split=["train"] * 199 + ["holdout"]))
    assert len(read("mine", in_memory(LABELS, set=["north", "south"] * 100)).test) == 40


def test_a_split_that_cannot_be_made_is_refused():
    assert "too few units" in refusal("mine", in_memory(LABELS, patient=[1] * 200))
    assert "nothing for the test split" in refusal("mine", in_memory(LABELS), shares=[4, 1, 0])
    assert "no row is in the train split" in refusal("mine", in_memory(LABELS, split=["test"] * 200))


def test_so_many_per_class():
    data = read("mine", in_memory(LABELS), per_class={"A": 30, "c": 25})
    assert np.sum([class_counts(split) for split in splits(data)], axis=0).tolist() == [30, 60, 20]
    assert "there are only 20" in notes(data)
    assert class_counts(read("mine", in_memory(LABELS), per_class=10).train) == [7, 7, 7]


def test_balancing_by_class_and_sex():
    data = read("mine", in_memory(LABELS, sex=SEXES), balance_by=["class", "sex"], attributes=["sex"])
    assert group_counts(*splits(data)) == {(label, sex): 5 for label in range(3) for sex in "FM"}
    assert "2 rows whose group for `balance_by` is unknown" in notes(data)


def test_given_sides_are_balanced_each_on_its_own():
    data = read("mine", in_memory(LABELS, split=["train", "train", "val", "test"] * 50), balance_by="class")
    assert [class_counts(split) for split in splits(data)] == [[10] * 3, [5] * 3, [5] * 3]


@pytest.mark.parametrize("unit_size", [1, 2, 5])
def test_a_fixed_number_of_test_images_per_group_and_class(unit_size):
    units = np.arange(200) // unit_size
    arrays = in_memory(LABELS, sex=SEXES, patient=units)
    data = read("mine", arrays, fixed_test={"count": 2, "by": "sex"}, shares=[4, 1, 0], attributes="sex")
    assert group_counts(data.test) == {(label, sex): 2 for label in range(3) for sex in "FM"}
    assert len(data.train) / len(data.val) == pytest.approx(4, abs=0.7)
    assert not crosses(data, units)
    left_out = 200 - sum(map(len, splits(data)))
    assert (f"Left out {left_out} row" in notes(data)) == (left_out > 0)


def test_a_fixed_test_split_that_cannot_be_drawn_is_refused():
    assert "c / F has 5" in refusal("mine", in_memory(LABELS, sex=SEXES), fixed_test={"count": 5, "by": "sex"})
    assert "Add `split: none`" in refusal("mine", in_memory(LABELS, split=["train", "test"] * 100), fixed_test=2)


@pytest.mark.filterwarnings("error")
@given(labels=st.lists(st.integers(0, 4), min_size=1, max_size=60), count=st.integers(2, 5), seed=st.integers(0, 9))
def test_folds_spread_every_class_evenly(labels, count, seed):
    labels = np.array(labels)
    fold = folds(labels, None, count, seed)
    assert np.ptp(np.bincount(fold, minlength=count)) <= 2
    for label in set(labels):
        assert np.ptp(np.bincount(fold[labels == label], minlength=count)) <= 1


@given(
    rows=st.lists(st.tuples(st.integers(0, 3), st.integers(0, 15)), min_size=1, max_size=60), count=st.integers(2, 5)
)
def test_folds_keep_units_whole_and_leave_none_empty(rows, count):
    labels, units = np.array(rows).T
    fold = folds(labels, units, count, seed=0)
    assert len(set(zip(units, fold, strict=True))) == len(set(units))
    assert len(set(fold)) == min(count, len(set(units)))
