from dataclasses import replace

import numpy as np
import pytest

from lnrobust import metrics
from lnrobust.detection import DETECTORS, Detector, Evidence, estimate_noise


def planted(rows=600, rate=0.2):
    """Evidence from a good warm-up. The flipped rows are also brighter, and more often in the first group."""
    rng = np.random.default_rng(0)
    true, flipped = rng.integers(3, size=rows), np.arange(rows) < rate * rows
    logits = 3 * np.eye(3)[true] + rng.normal(0, 0.7, (rows, 3))
    declared = {
        "probabilities": np.exp(logits) / np.exp(logits).sum(1, keepdims=True),
        "covariates": rng.normal(size=(rows, 4)) + flipped[:, None] * [1.5, 0, 0, 0],
        "attributes": (rng.random(rows) < 0.1 + 0.8 * flipped)[:, None],
        "expected_rate": rate,
    }
    evidence = Evidence((true + flipped) % 3, 3, declared=declared)
    declared["embeddings"] = np.column_stack([logits, rng.normal(size=(rows, 2))])
    declared["margins"] = logits[np.arange(rows), evidence.given_labels] - logits.max(1)
    declared["estimate"] = estimate_noise(evidence)
    return evidence, flipped


def suspicion(evidence, name, **options):
    return DETECTORS.resolve({"name": name} | options).build().suspicion(evidence)


@pytest.mark.parametrize(
    ("name", "least"),
    [("covariates", 0.8)]
    + [
        (name, 0.97)
        for name in ("loss-gmm", "combined", "self-confidence", "estimator", "aum", "knn", "confident-learning")
    ],
)
def test_planted_errors_come_first(name, least):
    evidence, flipped = planted()
    assert metrics.auc(flipped, suspicion(evidence, name)) > least


@pytest.mark.parametrize("name", ["loss-gmm", "confidence", "self-confidence", "covariates", "combined", "rarity"])
def test_identical_rows_get_identical_scores(name):
    declared = {"probabilities": np.full((20, 2), 0.5), "covariates": np.zeros((20, 3)), "expected_rate": 0.2}
    assert np.ptp(suspicion(Evidence(np.arange(20) % 2, 2, declared=declared), name)) < 1e-9


@pytest.mark.parametrize("name", DETECTORS.built_in)
def test_blank_images_and_a_class_with_no_row_give_valid_scores(name):
    declared = {"probabilities": np.full((20, 3), 1 / 3), "covariates": np.zeros((20, 3)), "expected_rate": 0.2}
    declared |= {"margins": np.zeros(20), "embeddings": np.ones((20, 4), np.float32)}
    evidence = Evidence(np.arange(20) % 2, 3, declared=declared)
    declared["estimate"] = estimate_noise(evidence)
    assert suspicion(evidence, name).shape == (20,)  # `suspicion` itself refuses NaN


def test_neighbours_come_from_other_units():
    """A lesion's five photographs share its wrong label, and must not vouch for each other."""
    units, true = np.repeat(np.arange(40), 5), np.repeat(np.arange(40) % 2, 5)
    embeddings = 4 * true[:, None] + np.random.default_rng(0).normal(size=(40, 6))[units]
    evidence = Evidence(true ^ (units == 0), 2, units=units, declared={"embeddings": embeddings})
    assert suspicion(evidence, "knn", neighbours=4)[:5].tolist() == [1] * 5
    assert suspicion(replace(evidence, units=None), "knn", neighbours=4)[:5].tolist() == [0] * 5
    assert not suspicion(replace(evidence, units=0 * units), "knn").any()


def test_an_estimated_threshold_needs_no_privilege():
    evidence, _ = planted()
    detector = DETECTORS.resolve({"name": "loss-gmm", "threshold": "estimated"}).build()
    assert "expected_rate" not in detector.needs
    assert np.count_nonzero(detector.suspicion(evidence)) == pytest.approx(120, abs=12)


def test_the_plain_scores_by_hand():
    probabilities = np.array([[0.9, 0.1], [0.3, 0.7], [0.6, 0.4], [0.2, 0.8]])
    evidence = Evidence(np.array([0, 0, 0, 1]), 2, declared={"probabilities": probabilities})
    assert suspicion(evidence, "confidence") == pytest.approx([0.1, 0.3, 0.4, 0.2])
    assert suspicion(evidence, "self-confidence") == pytest.approx([0.1, 0.7, 0.4, 0.2])
    assert suspicion(evidence, "rarity") == pytest.approx([0.25, 0.25, 0.25, 0.75])


@pytest.mark.parametrize("name", ["loss-gmm", "covariates", "combined"])
def test_with_no_row_flagged_every_score_is_zero(name):
    assert not suspicion(planted(rate=0)[0], name, threshold="rate").any()


def test_a_threshold_zeroes_the_mixture_below_it():
    evidence, _ = planted()
    raw = suspicion(evidence, "loss-gmm")
    assert suspicion(evidence, "loss-gmm", threshold=0.5) == pytest.approx(np.where(raw >= 0.5, raw, 0))
    assert np.count_nonzero(suspicion(evidence, "loss-gmm", threshold="rate")) == 120


def test_cross_fitting_cannot_memorise():
    evidence, flipped = planted(rows=200)
    noise = np.random.default_rng(1).normal(size=(200, 150))
    evidence = replace(evidence, declared={**evidence.declared, "covariates": noise})
    assert metrics.auc(flipped, suspicion(evidence, "covariates")) > 0.95
    assert metrics.auc(flipped, suspicion(evidence, "covariates", cross_fit=True)) < 0.7


def test_attributes_help_where_they_matter():
    evidence, flipped = planted()
    with_them, without = (
        metrics.auc(flipped, suspicion(evidence, "covariates", attributes=on)) for on in (True, False)
    )
    assert with_them > without + 0.05


def test_undeclared_evidence_and_bad_scores_are_errors():
    class Nosy(Detector):
        def score(self, evidence):
            return np.full(600, evidence.expected_rate)

    class Unbounded(Detector):
        def score(self, evidence):
            return np.full(600, 2.0)

    with pytest.raises(LookupError, match="'expected_rate' was read but not declared"):
        Nosy().suspicion(planted()[0])
    with pytest.raises(ValueError, match=r"one number in \[0, 1\]"):
        Unbounded().suspicion(planted()[0])
