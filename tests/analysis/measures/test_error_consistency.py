from itertools import combinations, product

import numpy as np
import pytest
from helpers import block_of, random_trials
from observer_loops import answers_by_observer
from sklearn.metrics import cohen_kappa_score

from duckrabbit.analysis.measures import error_consistency


def mean_kappa(pairs, truth):
    kappas = []
    for a, b in pairs:
        right = np.array([[a[s] == truth[s], b[s] == truth[s]] for s in a.keys() & b.keys()])
        if len(right) > 1 and len(np.unique(right)) > 1:
            kappas.append(cohen_kappa_score(*right.T))
    return np.mean(kappas)


@pytest.mark.parametrize("seed", range(3))
def test_kappa_equals_a_loop_over_the_pairs(seed, monkeypatch):
    monkeypatch.setattr(error_consistency, "_ENTRIES_AT_ONCE", 40)
    table = random_trials(seed)
    people, models = answers_by_observer(table, "human"), answers_by_observer(table, "model")
    truth = dict(zip(table["stimulus"], table["true_label"], strict=True))
    block = block_of(table)
    kappa = block["error_consistency"]
    assert kappa["human_human"] == pytest.approx(
        mean_kappa(combinations(people.values(), 2), truth)
    )
    for name, model in models.items():
        assert kappa["models"][name] == pytest.approx(
            mean_kappa(product(people.values(), [model]), truth)
        )


def test_the_shifts_of_kappa_are_close_to_leaving_each_unit_out(monkeypatch):
    table = random_trials(1, people=5, stimuli=60, models=0, keep=0.9)
    made = []
    original = error_consistency._estimate
    monkeypatch.setattr(
        error_consistency, "_estimate", lambda *parts: made.append(original(*parts)) or made[-1]
    )
    block_of(table)
    truth = dict(zip(table["stimulus"], table["true_label"], strict=True))
    for column, shifts, tolerance in (
        ("participant", made[0].shifts[0], 1e-9),
        ("stimulus", made[0].shifts[1], 2e-3),
    ):
        exact = [
            mean_kappa(
                combinations(
                    answers_by_observer(table[table[column] != name], "human").values(), 2
                ),
                truth,
            )
            for name in table[column].unique()[:12]
        ]
        assert shifts[:12] + made[0].value == pytest.approx(exact, abs=tolerance)
        assert np.abs(shifts[:12]).max() > 5 * tolerance
