import numpy as np
import pytest

from duckrabbit.models.training.holdout import class_figures, hold_out, rating_figures


def test_each_class_gives_its_share_but_at_least_one_image_and_never_all():
    labels = np.repeat(["many", "few", "two"], [50, 3, 2])
    for share, expected in [(0.1, [5, 1, 1]), (0.9, [45, 2, 1])]:
        held_out = hold_out(labels, share, seed=0)
        assert [held_out[labels == label].sum() for label in ("many", "few", "two")] == expected


def test_the_figures_of_a_classifier_by_hand():
    probs = np.array([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8], [0.3, 0.7]])
    figures = class_figures(probs, np.array([0, 0, 0, 1]), commonest=1)
    assert (figures["accuracy"], figures["baseline_accuracy"]) == (0.75, 0.25)
    assert figures["balanced_accuracy"] == pytest.approx((2 / 3 + 1) / 2)
    assert figures["nll"] == pytest.approx(-np.log(0.9 * 0.6 * 0.2 * 0.7) / 4)
    assert figures["accuracy_high"] == pytest.approx(0.975**0.25)  # 1 - p⁴ = 0.025


def test_the_figures_of_ratings_count_single_answers():
    figures = rating_figures(np.array([0.8, 0.4]), np.array([[1.0, 3], [1, 0]]), 0.25, 0)
    assert (figures["accuracy"], figures["baseline_accuracy"]) == (0.8, 0.4)
    assert figures["nll"] == pytest.approx(-np.log(0.2 * 0.8**3 * 0.6) / 5)
