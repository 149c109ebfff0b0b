"""Guidance outcomes, and the entropy of the same answers."""

import json
import math
from collections import Counter
from itertools import product

import pandas as pd
import pytest
from scipy import stats

import duckrabbit as dr
from duckrabbit.analysis.measures.descriptive.entropy import guessed_entropy
from duckrabbit.analysis.measures.guidance_outcomes import OUTCOMES, guessed_outcomes, outcome


@pytest.mark.parametrize(
    ("first", "second", "total", "expected"),
    [
        (7, 1, 10, "success"),  # both thresholds met exactly; in floats, 0.7 + 0.1 < 0.8
        (8, 0, 10, "bias"),
        (6, 1, 10, "failure"),
        (5, 1, 6, "success"),
        (10, 1, 11, "bias"),
        (1, 0, 1, "bias"),
    ],
)
def test_thresholds_are_inclusive(first, second, total, expected):
    assert outcome(first, second, total) == outcome(second, first, total) == expected


@pytest.mark.parametrize(("total", "options"), [(1, 10), (5, 4), (11, 2), (7, 3)])
def test_guessing_baselines_match_every_possible_set_of_answers(total, options):
    every = [Counter(given) for given in product(range(options), repeat=total)]
    tally = Counter(str(outcome(counts[0], counts[1], total)) for counts in every)
    bits = [-sum(n / total * math.log2(n / total) for n in c.values()) for c in every]
    assert guessed_outcomes(total, options) == pytest.approx(
        [tally[o] / len(every) for o in OUTCOMES]
    )
    assert guessed_entropy(total, options) == pytest.approx(sum(bits) / len(bits))


def test_outcomes_and_entropy_of_a_hand_case():
    given = [
        ("3", "5", "boundary", "one", "3333355555"),
        ("5", "3", "controversial", "two", "3333333333"),
        ("4", "9", "boundary", "two", [*"4444999", "", "", ""]),
    ]
    table = pd.DataFrame(
        {
            "participant": person,
            "stimulus": number,
            "response": response,
            "target_a": a,
            "target_b": b,
            "method": method,
            "guiding_model": model,
            "options": json.dumps(list(range(10))),
        }
        for number, (a, b, method, model, responses) in enumerate(given)
        for person, response in enumerate(responses)
    )
    block = dr.analyze(table).results["conditions"]["all"]
    guidance = block["guidance"]
    assert guidance["counts"] == {"success": 1, "bias": 1, "failure": 1}
    assert guidance["ci"]["success"] == pytest.approx([0.00840, 0.90570], abs=1e-5)
    assert guidance["by_method"]["boundary"]["counts"] == {"success": 1, "bias": 0, "failure": 1}
    assert guidance["by_guiding_model"]["two"]["counts"] == {"success": 0, "bias": 1, "failure": 1}
    pairs = [(pair["targets"], pair["success"]) for pair in guidance["by_pair"]]
    assert pairs == [(["3", "5"], 0.5), (["4", "9"], 0.0)]
    assert block["entropy"]["mean"] == pytest.approx((1 + 0 + stats.entropy([4, 3], base=2)) / 3)
    assert (block["n_missed"], block["lacking"]["agreement"]) == (3, "machine_label")
