import numpy as np
import pytest
from scipy import stats

from duckrabbit.analysis.inference.ttests import holm, one_sample, two_samples


def test_the_t_values_of_dujmovic_experiment_1():
    unit = stats.zscore(np.arange(100.0), ddof=1)
    competitive, random = 0.285 + 0.1167 * unit, 0.498 + 0.1602 * unit
    assert round(one_sample(random, 0.25)["t"], 2) == 15.48
    between = two_samples(random, competitive)
    assert (between["df"], round(between["t"], 2), round(between["d"], 2)) == (198, 10.75, 1.52)


@pytest.mark.parametrize("t", [0.0, 2.1, -17.8, 900.0])
def test_the_interval_of_d_ends_where_t_is_just_significant(t):
    test = one_sample(stats.zscore(np.arange(10.0), ddof=1) + t / 10**0.5, 0)
    below = stats.nct.cdf(t, 9, np.multiply(test["d_ci"], 10**0.5))
    assert below == pytest.approx([0.975, 0.025])


def test_holm_of_nothing_is_nothing_and_never_exceeds_one():
    assert holm(np.array([])).tolist() == []
    assert holm(np.array([0.6, 0.01, 0.7])).tolist() == pytest.approx([1, 0.03, 1])
