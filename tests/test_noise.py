import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from lnrobust import InputError
from lnrobust.data import Images, Split
from lnrobust.noise import NOISE_MODELS
from lnrobust.noise.instance import capped_probabilities
from tests.support import dataset, toy_arrays, toy_people

REQUIRED = {
    "subgroup": {"group": {"sex": "male"}, "target": "well"},
    "matrix": {"matrix": [[0.7, 0.3], [0.1, 0.9]]},
    "given": {"column": "reader"},
}


def corrupt(split, name, rate, seed=0, **options):
    model = NOISE_MODELS.resolve({"name": name} | (options or REQUIRED.get(name, {}))).build()
    model.fingerprint(split)
    return model.corrupt(split, rate, np.random.default_rng(seed))


def blank_split(*class_sizes):
    labels = np.repeat(np.arange(len(class_sizes)), class_sizes)
    images = Images.from_array(np.zeros((len(labels), 4, 4, 1), np.uint8))
    return Split(images, labels, tuple("abcdefg"[: len(class_sizes)]))


@pytest.fixture
def people():
    return dataset(toy_people(3000), attributes=["sex"]).train


@pytest.mark.parametrize("name", NOISE_MODELS.built_in)
class TestEveryNoiseModel:
    @pytest.mark.parametrize("rate", [0, 0.3, 1])
    def test_chances_are_valid_and_match_what_is_flipped(self, people, name, rate):
        before = people.labels.copy()
        corruption = corrupt(people, name, rate)
        chance = corruption.flip_probability
        assert ((chance >= 0) & (chance <= 1)).all()
        assert not corruption.flipped[chance == 0].any()
        assert corruption.flipped[chance == 1].all()
        assert abs(corruption.flipped.sum() - chance.sum()) <= 4 * np.sqrt((chance * (1 - chance)).sum()) + 1e-6
        assert set(corruption.given_labels) <= {0, 1}
        assert (people.labels == before).all()

    def test_the_seed_alone_decides(self, people, name):
        first, again, other = (corrupt(people, name, 0.3, seed).given_labels for seed in (0, 0, 1))
        assert (first == again).all()
        assert (first == other).all() == (name in ("none", "given"))

    def test_a_higher_rate_flips_a_superset(self, people, name):
        none, low, high = (corrupt(people, name, rate).flipped for rate in (0, 0.1, 0.4))
        assert high[low].all()
        if NOISE_MODELS.built_in[name].has_rate:
            assert 0 == none.sum() < low.sum() < high.sum()


def test_symmetric_noise_spreads_evenly_over_the_other_classes():
    corruption = corrupt(blank_split(6000, 1, 1, 1), "symmetric", 0.6)
    assert np.bincount(corruption.given_labels[:6000]) / 6000 == pytest.approx([0.4, 0.2, 0.2, 0.2], abs=0.02)
    assert corruption.expected_rate == 0.6


@pytest.mark.parametrize(("rate", "count"), [(0.01, 10), (0.16, 161), (0.32, 322)])
def test_exact_noise_flips_the_rounded_count(rate, count):
    assert corrupt(blank_split(500, 507), "symmetric", rate, exact=True).flipped.sum() == count


def test_asymmetric_noise_follows_its_map_and_spares_the_rest():
    split = blank_split(100, 100, 200)
    assert corrupt(split, "asymmetric", 1).given_labels[[0, 100, 200]].tolist() == [1, 2, 0]
    mapped = corrupt(split, "asymmetric", 0.4, map={"a": "c"}, exact=True)
    assert np.bincount(mapped.given_labels).tolist() == [60, 100, 240]
    assert mapped.expected_rate == 0.1


def test_instance_noise_is_the_papers_formula():
    arrays = toy_arrays()
    pixels, labels = arrays["train_images"].reshape(120, -1) / 255, arrays["train_labels"].ravel()
    distances = np.array(
        [np.linalg.norm(row - pixels[labels == c].mean(0)) for row, c in zip(pixels, labels, strict=True)]
    )
    weights = expit(2.2 * (distances - distances.mean()) / distances.std())
    assert corrupt(dataset(arrays).train, "instance", 0.2).flip_probability == pytest.approx(
        0.2 * weights / weights.mean()
    )


def test_instance_noise_on_identical_images_is_uniform():
    assert corrupt(blank_split(10, 10), "instance", 0.3).flip_probability == pytest.approx(0.3)


def test_capping_moves_the_excess_to_the_other_rows():
    assert capped_probabilities(np.array([8.0, 1, 1, 2]), 0.5) == pytest.approx([1, 0.25, 0.25, 0.5])


@given(st.lists(st.floats(1e-9, 1), min_size=1, max_size=30), st.floats(0, 1))
def test_capped_chances_keep_their_mean(weights, rate):
    chances = capped_probabilities(np.array(weights), rate)
    assert chances.mean() == pytest.approx(rate, abs=1e-9)
    assert ((chances >= 0) & (chances <= 1)).all()


@pytest.mark.parametrize(
    ("sizes", "balance", "rate", "flips"),
    [
        ((5000, 5000), 0, 0.1, [250, 250]),
        ((10000, 10000), -1, 0.1, [1000, 0]),
        ((1000, 333), 0.5, 0.1, [25, 24]),
        ((100, 100), 1, 0.29, [0, 29]),
    ],
)
def test_balance_gives_the_papers_counts(sizes, balance, rate, flips):
    split = blank_split(*sizes)
    assert np.bincount(split.labels, corrupt(split, "balance", rate, balance=balance).flipped).tolist() == flips


def test_subgroup_noise_touches_only_its_group_and_source(people):
    corruption = corrupt(people, "subgroup", 0.25)
    aimed = (people.attributes["sex"] == "male").to_numpy() & (people.labels == people.class_index("ill"))
    assert corruption.flipped.sum() == corruption.flipped[aimed].sum() == round(0.25 * aimed.sum())
    assert corruption.expected_rate == pytest.approx(corruption.realised_rate)
    assert corruption.expected_rate < 0.1


def test_a_swap_in_a_portion_of_an_age_range(people):
    corruption = corrupt(people, "subgroup", 0.4, group={"age": {"min": 60}}, swap=["ill", "well"], portion=0.5)
    old = people.table["age"].astype(float).to_numpy() >= 60
    assert corruption.flipped.sum() == corruption.flipped[old].sum() == round(0.4 * round(0.5 * old.sum()))
    assert set(people.labels[corruption.flipped]) == {0, 1}


def test_a_matrix_has_true_classes_as_rows():
    split = blank_split(4000, 4000)
    assert np.bincount(split.labels, corrupt(split, "matrix", 0).flipped) / 4000 == pytest.approx([0.3, 0.1], abs=0.02)
    with pytest.raises(InputError, match=r"row 1 sums to 0\.8"):
        corrupt(split, "matrix", 0, matrix=[[0.7, 0.1], [0.3, 0.9]])


def test_given_noise_is_the_other_column(people):
    assert (
        np.array(people.classes)[corrupt(people, "given", 0).given_labels].tolist() == people.table["reader"].tolist()
    )
