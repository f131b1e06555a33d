import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from lnrobust import metrics

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(3, 6))
def test_classification_scores_equal_scikit_learns(seed, classes):
    rng = np.random.default_rng(seed)
    true, probabilities = np.arange(40) % classes, rng.dirichlet(np.ones(classes), 40)
    predicted = probabilities.argmax(1)
    assert metrics.classification_scores(true, probabilities) == pytest.approx(
        {
            "balanced_accuracy": reference.balanced_accuracy_score(true, predicted),
            "accuracy": reference.accuracy_score(true, predicted),
            "auc": reference.roc_auc_score(true, probabilities, multi_class="ovr"),
        }
    )
    confusion = metrics.confusion_matrix(true, predicted, classes)
    ours = [score(confusion) for score in (metrics.precisions, metrics.recalls, metrics.f1_scores)]
    assert np.array(ours) == pytest.approx(
        np.array(reference.precision_recall_fscore_support(true, predicted, zero_division=0)[:3])
    )


@given(seeds)
def test_detection_scores_equal_scikit_learns_with_ties(seed):
    rng = np.random.default_rng(seed)
    flipped, suspicion = np.arange(50) < 12, rng.integers(6, size=50) / 5
    scores = metrics.detection_scores(flipped, suspicion, np.zeros(50, int))
    assert scores["auc"] == scores["within_label_auc"] == pytest.approx(reference.roc_auc_score(flipped, suspicion))
    assert scores["average_precision"] == pytest.approx(reference.average_precision_score(flipped, suspicion))


def test_a_class_absent_from_the_test_split_is_left_out():
    scores = metrics.classification_scores(
        np.array([0, 0, 1]), np.array([[0.8, 0.1, 0.1], [0.3, 0.1, 0.6], [0.1, 0.8, 0.1]])
    )
    assert (scores["balanced_accuracy"], scores["auc"]) == (0.75, 1)


def test_precision_at_the_true_prevalence_shares_out_ties():
    # Two flags: the first row, then one of three tied rows of which one is an error.
    scores = metrics.detection_scores(
        np.array([1, 1, 0, 0, 0], bool), np.array([0.9, 0.5, 0.5, 0.5, 0.1]), np.zeros(5, int)
    )
    assert scores["precision"] == scores["recall"] == pytest.approx((1 + 1 / 3) / 2)


def test_within_label_auc_weights_labels_by_their_errors():
    labels, flipped = np.array([0, 0, 1, 1, 1, 1]), np.array([1, 0, 1, 1, 1, 0], bool)
    assert metrics.within_label_auc(flipped, np.array([0.0, 1, 1, 1, 1, 0]), labels) == 0.75
    assert metrics.within_label_auc(flipped, labels / 2, labels) == 0.5


def test_with_nothing_flipped_a_detector_cannot_be_judged():
    assert np.isnan(
        list(metrics.detection_scores(np.zeros(4, bool), np.arange(4) / 4, np.zeros(4, int)).values())
    ).all()


def test_calibration_error_by_hand():
    table = metrics.reliability(np.array([0, 1, 1, 1], bool), np.array([0.25, 0.25, 1, 1]))
    assert metrics.calibration_error(table) == 0.125


def test_group_gaps_by_hand():
    first, second, tiny = [[18, 2], [4, 16]], [[21, 9], [5, 5]], [[0, 2], [2, 0]]
    assert metrics.fairness(np.array([first, second, tiny]), 10) == pytest.approx(
        {"worst_group_recall": 0.5, "equalised_odds_gap": 0.8 - 0.5, "demographic_parity_gap": 18 / 40 - 14 / 40}
    )
    assert np.isnan(metrics.fairness(np.array([first, tiny]), 10)["equalised_odds_gap"])
