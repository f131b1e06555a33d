"""The noise estimator, on Gaussian classes whose noise is known."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from lnrobust import metrics
from lnrobust.auditing.evidence import encoded
from lnrobust.data import load
from lnrobust.detection import Evidence, estimate_noise
from lnrobust.detection.probe import CrossFit, label_loss
from lnrobust.detection.transition import Observed, Transition
from lnrobust.study import DataOptions, Recipe

SHARES = [0.6, 0.25, 0.13, 0.02]


def classes(rows=3000, seed=0, apart=4.0):
    rng = np.random.default_rng(seed)
    true = rng.choice(4, rows, p=SHARES)
    return (apart * np.eye(4, 20)[true] + rng.normal(size=(rows, 20))).astype(np.float32), true, rng


def estimate(embeddings, labels, units=None, **options):
    return estimate_noise(
        Evidence(labels, labels.max() + 1, units=units, declared={"embeddings": embeddings}), **options
    )


def corrupted(matrix, seed=0):
    embeddings, true, rng = classes(seed=seed)
    given = rng.multinomial(1, matrix[true]).argmax(1)
    return estimate(embeddings, given), true, given != true


@pytest.mark.parametrize("seed", range(5))
def test_it_recovers_a_matrix_drawn_at_random(seed):
    rng = np.random.default_rng(seed)
    destinations = rng.gamma(0.5, size=(4, 4)) * (1 - np.eye(4))
    rates = rng.uniform(0.05, 0.4, 4)
    matrix = np.diag(1 - rates) + rates[:, None] * destinations / destinations.sum(1, keepdims=True)
    found, _, flipped = corrupted(matrix, seed)
    assert found.transition[:3] == pytest.approx(matrix[:3], abs=0.08)
    assert found.transition.sum(1) == pytest.approx(1)
    assert found.rate == pytest.approx(flipped.mean(), abs=0.02)
    assert metrics.calibration_error(metrics.reliability(flipped, found.error_probability)) < 0.02


def test_a_rare_class_survives_a_flood_from_the_commonest():
    """Nine in ten labels of the rarest class are wrong."""
    found, true, _ = corrupted(0.6 * np.eye(4) + 0.4 * np.roll(np.eye(4), -1, axis=1))
    assert found.transition[0, 3] == pytest.approx(0.4, abs=0.03)
    balanced = found.probabilities / found.probabilities.mean(0)
    assert metrics.recalls(metrics.confusion_matrix(true, balanced.argmax(1), 4)).min() > 0.85


def test_most_labels_may_be_wrong():
    found, _, flipped = corrupted(0.2 + 0.2 * np.eye(4))
    assert found.rate == pytest.approx(flipped.mean(), abs=0.03)


def test_clean_labels_of_overlapping_classes_are_left_alone():
    embeddings, true, _ = classes(apart=2)
    found = estimate(embeddings, true)
    assert (found.probabilities.argmax(1) != true).mean() > 0.1
    assert (found.error_probability > 0.5).mean() < 0.01


def test_it_learns_which_images_are_mislabelled_more():
    embeddings, true, rng = classes()
    chance = 0.6 * expit(3 * embeddings[:, -1])
    given = (true + (rng.random(3000) < chance) * rng.integers(1, 4, 3000)) % 4
    found = estimate(embeddings, given)
    assert np.corrcoef(1 - found.likelihoods[np.arange(3000), given], chance)[0, 1] > 0.8


def test_no_row_is_predicted_by_a_probe_that_saw_its_unit():
    rng, units = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    embeddings, labels = rng.normal(size=(60, 100))[units], (np.arange(60) % 2)[units]
    leaky, honest = (estimate(embeddings, labels, each).probabilities for each in (None, units))
    assert metrics.auc(labels == 1, leaky[:, 1]) > 0.99
    assert metrics.auc(labels == 1, honest[:, 1]) < 0.7


def test_without_correction_every_label_stands():
    embeddings, true, rng = classes(600)
    found = estimate(embeddings, np.where(rng.random(600) < 0.3, 0, true), correct=False)
    assert found.rate == 0
    assert (found.transition == np.eye(4)).all()


def test_the_probe_is_scikit_learns_logistic_regression():
    embeddings, true, _ = classes(400, apart=2)
    linear = CrossFit.of(embeddings, np.arange(400) % 2)
    weights = linear.classify(np.eye(4)[true].T, 0.5, linear.zeros(4))
    features = linear.features[:-1].T
    reference = LogisticRegression(C=2, tol=1e-8, max_iter=1000).fit(features[1::2], true[1::2])
    _, held_out, _ = label_loss(linear.held_out(weights), 1)
    assert held_out.T[::2] == pytest.approx(reference.predict_proba(features[::2]), abs=0.02)
    assert linear.probe(weights).logits(embeddings) == pytest.approx((weights[-1] @ linear.features).T, abs=1e-4)


def test_the_noise_models_gradient_is_its_slope():
    rng, start = np.random.default_rng(0), Transition.start(3)
    observed = Observed(rng.integers(3, size=50), rng.normal(size=(3, 50)), rng.normal(size=(1, 50)))
    values = rng.normal(size=start.vector.shape)
    numeric = approx_fprime(values, lambda each: start.at(each).cost(observed)[0], 1e-7)
    assert start.at(values).cost(observed)[1] == pytest.approx(numeric, abs=1e-4)


@pytest.mark.parametrize("rows", [2, 3, 7])
def test_a_handful_of_rows_gives_probabilities(rows):
    found = estimate(np.random.default_rng(0).normal(size=(rows, 5)), np.arange(rows) % 2)
    assert found.posterior.sum(1) == pytest.approx(1)


@pytest.mark.slow
def test_on_real_images_the_end_depends_on_neither_the_folds_nor_a_flood(shared):
    rows = load(DataOptions(source=str(shared / "data" / "dermamnist-rebuilt.npz"))).train
    declared = {"embeddings": encoded(rows.images, Recipe(), "cpu", print)}
    for seed in range(200, 204):
        clean = estimate_noise(Evidence(rows.labels, 7, seed=seed, declared=declared))
        assert (clean.error_probability > 1 / 3).mean() < 0.03
        flooded = (rows.labels + (np.random.default_rng(seed).random(len(rows)) < 0.4)) % 7
        found = estimate_noise(Evidence(flooded, 7, seed=seed, declared=declared))
        assert found.probabilities.mean(0)[6] < 0.05  # vasc is 1.4% of the images, and bears 28% of the labels
