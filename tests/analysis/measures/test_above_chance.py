import json
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from helpers import answers, block_of
from scipy import stats

from duckrabbit.analysis.measures.above_chance import blindfolded

FOUR = json.dumps(list("abcd"))


def test_blindfolded_people_on_48_trials_of_48_options_are_above_chance_45_percent_of_the_time():
    options = json.dumps(["a", "b", *range(46)])
    people = {"never": "b" * 48, "once": "a" + "b" * 47, "twice": "aa" + "b" * 46, "all": "a" * 48}
    above = block_of(answers(people, machine_label="a", options=options))["above_chance"]
    assert above["blindfolded"] == pytest.approx(0.45011, abs=5e-6)
    assert (above["participants"], above["stimuli"]) == (2.5 / 4, 1)
    assert above["counts"]["participants"] == {
        "above": 2,
        "at": 1,
        "below": 1,
        "agreeing_on_half_or_more": 1,
    }
    assert above["p"]["participants"] == pytest.approx(stats.binomtest(2, 4, 0.45011).pvalue)


def test_the_blindfolded_share_of_a_mixed_design_matches_every_possible_run_of_guesses():
    sizes = [2, 2, 3, 3, 3, 4]
    hits = np.array([[guess == 0 for guess in run] for run in product(*map(range, sizes))]).sum(1)
    expected = sum(Fraction(1, size) for size in sizes)
    share = np.mean([1 if k > expected else 0.5 if k == expected else 0 for k in hits.tolist()])
    assert blindfolded({2: 2, 3: 3, 4: 1}) == pytest.approx(share)


def test_guessers_are_above_chance_as_often_as_the_baseline_says():
    guesses = np.random.default_rng(0).choice(list("abcd"), (3000, 6))
    table = answers(dict(enumerate(guesses)), machine_label="a", options=FOUR)
    above = block_of(table)["above_chance"]
    low, high = above["ci"]["participants"]
    assert low < above["blindfolded"] < high < 0.5
    assert above["p"]["participants"] > 0.05
