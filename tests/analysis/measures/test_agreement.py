import json

import numpy as np
import pandas as pd
import pytest
from helpers import answers, block_of
from scipy import stats

import duckrabbit as dr

FOUR = json.dumps(list("abcd"))


def agreement(table, **options):
    return block_of(table, **options)["agreement"]


def test_a_hand_case_with_a_missed_trial_and_unequal_lists():
    table = answers({"p": "aaab", "q": ["a", ""], "r": "bcda"}, machine_label="a", options=FOUR)
    found, rates = agreement(table), [0.75, 0.5, 0.25]
    outside = stats.ttest_1samp(rates, 0.25)
    assert (found["mean"], found["sd"], found["d"], found["df"]) == (0.5, 0.25, 1.0, 2)
    assert (found["t"], found["p"]) == pytest.approx((outside.statistic, outside.pvalue))


def test_the_t_value_of_dujmovic_experiment_1():
    """100 people with mean 28.5% and SD 11.67% against 25% give t = 3.00 and d = 0.30."""
    hits = [169] * 50 + [401] * 50
    people = {f"p{n}": "a" * k + "b" * (1000 - k) for n, k in enumerate(hits)}
    found = agreement(answers(people, machine_label="a", options=FOUR))
    assert found["sd"] == pytest.approx(0.1167, abs=2e-4)
    assert (round(found["t"], 2), round(found["d"], 2)) == (3.00, 0.30)


def test_a_model_observer_can_serve_as_the_machine():
    table = pd.concat(
        [answers({"p": "abab"}), answers({"net": "abbb", "other": "cccc"}, kind="model")]
    )
    assert agreement(table, machine="net")["mean"] == 0.75
    with pytest.raises(dr.UserError, match="Did you mean 'net'"):
        dr.analyze(table, machine="nett")


def test_the_interval_is_wide_where_a_few_images_carry_the_effect():
    people = {f"p{n}": "aabbbbbbb" + "ab"[n % 2] for n in range(200)}
    found = agreement(answers(people, machine_label="a", options=FOUR))
    assert np.ptp(found["ci_participants_only"]) < 0.02
    assert np.ptp(found["ci"]) > 0.4
