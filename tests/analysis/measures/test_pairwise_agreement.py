from itertools import combinations, product

import numpy as np
import pytest
from helpers import random_trials
from observer_loops import answers_by_observer

import duckrabbit as dr


def share_agreeing(pairs):
    return np.mean([a[s] == b[s] != "" for a, b in pairs for s in a.keys() & b.keys()])


@pytest.mark.parametrize("seed", range(3))
def test_pairwise_agreement_equals_a_loop_over_the_pairs(seed):
    table = random_trials(seed)
    people, models = answers_by_observer(table, "human"), answers_by_observer(table, "model")
    analysis = dr.analyze(table)
    block = analysis.results["conditions"]["all"]
    pairs = {
        "human_human": list(combinations(people.values(), 2)),
        "human_model": list(product(people.values(), models.values())),
        "model_model": list(combinations(models.values(), 2)),
    }
    for name, own in pairs.items():
        assert block["pairwise"][name] == pytest.approx(share_agreeing(own))
    assert block["pairwise"]["guessing"] == pytest.approx(
        {"human_human": 0.25, "human_model": 0.25}
    )
    matrix, everyone = analysis.tables["observer_pairs"], people | models
    assert len(matrix) == 11 * 10 / 2
    for row in matrix.itertuples():
        assert row.agreement == pytest.approx(
            share_agreeing([(everyone[row.observer_a], everyone[row.observer_b])])
        )
