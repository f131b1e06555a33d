import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from lnrobust.analysis import statistics
from lnrobust.analysis.bootstrap import Bootstrap, seed_interval
from lnrobust.analysis.sections.dose_response import roc_curve


def test_critical_differences_are_the_published_ones():
    assert statistics.critical_difference(6, 36) == pytest.approx(1.257, abs=5e-4)
    # Nemenyi's constant for four classifiers is 2.569.
    assert statistics.critical_difference(4, 14) == pytest.approx(2.569 * np.sqrt(20 / 84), abs=1e-3)


def test_friedman_by_hand():
    scores = np.array([[3, 2, 1]] * 5 + [[2, 3, 1]], float)
    assert statistics.mean_ranks(scores) == pytest.approx([7 / 6, 11 / 6, 3])
    chi_square = 12 / (6 * 3 * 4) * (7**2 + 11**2 + 18**2) - 3 * 6 * 4
    assert statistics.friedman(scores) == pytest.approx((chi_square, np.exp(-chi_square / 2)))


def test_ties_throughout_differ_in_nothing():
    scores = np.array([[0.1 + 0.2, 0.3, 0.3]] * 8)
    assert statistics.mean_ranks(scores).tolist() == [2, 2, 2]
    assert statistics.friedman(scores) == (0, 1)
    assert statistics.wilcoxon(scores[:, 0] - scores[:, 1]) == 1


def test_wilcoxon_and_holm_by_hand():
    assert statistics.wilcoxon(np.arange(1.0, 7)) == pytest.approx(2 / 64)
    assert np.isnan(statistics.wilcoxon(np.arange(1.0, 6)))
    assert statistics.holm(np.array([0.04, np.nan, 0.01, 0.03])) == pytest.approx(
        [0.06, np.nan, 0.03, 0.06], nan_ok=True
    )


def test_hanley_mcneil_at_chance_is_the_mann_whitney_error():
    assert statistics.hanley_mcneil(0.5, 30, 70) == pytest.approx(np.sqrt(101 / (12 * 30 * 70)))
    # Q₁ = 2/3 and Q₂ = 32/45.
    by_hand = np.sqrt((0.16 + 9 * (2 / 3 - 0.64) + 19 * (32 / 45 - 0.64)) / 200)
    assert statistics.hanley_mcneil(0.8, 10, 20) == pytest.approx(by_hand)


def test_delongs_error_equals_the_jackknifes():
    rng, positive = np.random.default_rng(0), np.arange(60) < 25
    before = positive + rng.normal(size=60)
    after = (before + rng.normal(size=60)).round(1)

    def change(rows):
        return roc_auc_score(positive[rows], after[rows]) - roc_auc_score(positive[rows], before[rows])

    left_out = np.array([change(np.arange(60) != row) for row in range(60)])
    variance = sum((len(side) - 1) * side.var() for side in (left_out[positive], left_out[~positive]))
    found = statistics.auc_change(positive, after[None], before[None])
    assert (found.change, found.image_error) == pytest.approx((change(slice(None)), np.sqrt(variance)))
    assert np.isnan(found.detectable(1))


def test_the_detectable_drop_is_the_textbook_multiple_of_the_error():
    assert statistics.AucChange(0, 0.01, 0, 10).detectable(1) == pytest.approx(0.028, abs=1e-4)


def test_the_area_under_the_drawn_curve_is_the_auc():
    rng, positive = np.random.default_rng(0), np.arange(200) < 80
    scores, grid = (positive + rng.normal(size=200)).round(), np.linspace(0, 1, 2001)
    assert np.trapezoid(roc_curve(positive, scores, grid), grid) == pytest.approx(
        roc_auc_score(positive, scores), abs=1e-3
    )


def test_the_bootstraps_estimate_is_balanced_accuracy():
    rng = np.random.default_rng(0)
    true, predicted = rng.choice(3, 200, p=[0.8, 0.15, 0.05]), rng.integers(3, size=200)
    interval = Bootstrap(true, None).interval((true == predicted)[None] * 1.0, np.ones(1))
    assert interval.low < interval.estimate == pytest.approx(balanced_accuracy_score(true, predicted))


@pytest.mark.parametrize(("seed_spread", "image_spread"), [(0.05, 0), (0, 0.3), (0.03, 0.3)])
def test_intervals_cover_the_truth_with_three_seeds(seed_spread, image_spread):
    rng, bootstrap = np.random.default_rng(0), Bootstrap(np.arange(300) % 2, None)
    draws = (rng.normal(0, seed_spread, (3, 1)) + rng.normal(0, image_spread, 300) for _ in range(400))
    assert 0.91 < np.mean([not bootstrap.interval(draw, np.ones(3)).excludes_zero for draw in draws]) < 0.999


def test_copies_of_an_image_within_a_unit_do_not_narrow_the_interval():
    true, correct = np.arange(100) % 2, np.random.default_rng(0).random((1, 100)) < 0.7

    def width(copies, units):
        interval = Bootstrap(true.repeat(copies), units).interval(correct.repeat(copies, 1) * 1.0, np.ones(1))
        return interval.high - interval.low

    assert width(9, np.arange(100).repeat(9)) == pytest.approx(width(1, None), rel=0.01)
    assert width(9, None) == pytest.approx(width(1, None) / 3, rel=0.15)


def test_the_interval_over_seeds_by_hand():
    interval = seed_interval(np.array([0.0, 2, 2, 3]), np.array([1, 1, 2, 3]))
    assert interval == pytest.approx((2, 2 - 4.3027 / np.sqrt(3), 2 + 4.3027 / np.sqrt(3)), abs=1e-3)
