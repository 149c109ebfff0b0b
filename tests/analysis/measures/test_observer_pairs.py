"""The statistics on pairs of observers, each against a naive loop over the pairs."""

import json
from collections import Counter
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from helpers import answers, block_of, random_trials
from sklearn.metrics import cohen_kappa_score

import duckrabbit as dr
from duckrabbit.analysis.measures import error_consistency


def observers(table, kind):
    rows = table[table["kind"] == kind]
    return {
        name: dict(zip(own["stimulus"], own["response"], strict=True))
        for name, own in rows.groupby("participant")
    }


def share_agreeing(pairs):
    return np.mean([a[s] == b[s] != "" for a, b in pairs for s in a.keys() & b.keys()])


def mean_kappa(pairs, truth):
    kappas = []
    for a, b in pairs:
        right = np.array([[a[s] == truth[s], b[s] == truth[s]] for s in a.keys() & b.keys()])
        if len(right) > 1 and len(np.unique(right)) > 1:
            kappas.append(cohen_kappa_score(*right.T))
    return np.mean(kappas)


@pytest.mark.parametrize("seed", range(3))
def test_pairwise_agreement_and_error_consistency(seed, monkeypatch):
    monkeypatch.setattr(error_consistency, "_ENTRIES_AT_ONCE", 40)
    table = random_trials(seed)
    people, models = observers(table, "human"), observers(table, "model")
    truth = dict(zip(table["stimulus"], table["true_label"], strict=True))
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
    kappa = block["error_consistency"]
    assert kappa["human_human"] == pytest.approx(mean_kappa(pairs["human_human"], truth))
    for name, model in models.items():
        assert kappa["models"][name] == pytest.approx(
            mean_kappa(product(people.values(), [model]), truth)
        )
    matrix, everyone = analysis.tables["observer_pairs"], people | models
    assert len(matrix) == 11 * 10 / 2
    for row in matrix.itertuples():
        assert row.agreement == pytest.approx(
            share_agreeing([(everyone[row.observer_a], everyone[row.observer_b])])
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
                combinations(observers(table[table[column] != name], "human").values(), 2), truth
            )
            for name in table[column].unique()[:12]
        ]
        assert shifts[:12] + made[0].value == pytest.approx(exact, abs=tolerance)
        assert np.abs(shifts[:12]).max() > 5 * tolerance


@pytest.mark.parametrize("seed", range(3))
def test_the_ceiling_and_the_ranking(seed):
    table = random_trials(seed)
    again = (
        table[table["kind"] == "human"].sample(9, random_state=0).assign(response="a", repeat=True)
    )
    table = pd.concat([table.assign(repeat=False), again])
    people, models = table[table["kind"] == "human"], observers(table, "model")
    another, majority, bound = [], [], []

    def wins(response, rows):
        tally = Counter(label for label in rows["response"] if label)
        tops = [label for label in tally if tally[label] == max(tally.values())]
        return (response in tops) / max(len(tops), 1)

    for row in people.itertuples():
        everyone = people[people["stimulus"] == row.stimulus]
        others = everyone[everyone["participant"] != row.participant]
        another.append((others["response"] == row.response).mean() * (row.response != ""))
        majority.append(wins(row.response, others))
        bound.append(wins(row.response, everyone))
    block = block_of(table)
    found = [
        block["ceiling"][key]["mean"]
        for key in ("human_human", "majority_of_others", "upper_bound")
    ]
    assert found == pytest.approx(np.mean([another, majority, bound], 1))
    scores = {
        name: (people["stimulus"].map(own) == people["response"]).mean()
        for name, own in models.items()
    }
    ranking = block["model_ranking"]
    assert [row["model"] for row in ranking] == sorted(scores, key=lambda name: -scores[name])
    for row in ranking[1:]:
        assert row["minus_ceiling"]["mean"] == pytest.approx(scores[row["model"]] - found[0])
        assert row["minus_best"]["mean"] == pytest.approx(
            scores[row["model"]] - max(scores.values())
        )


def test_models_choose_over_all_labels_and_among_those_shown():
    people = answers({"p": "a", "q": "c"}).assign(options=['["a", "b"]', '["c", "b"]'])
    free = answers({"m": "z", "n": "z"}, kind="model", choice_among="all")
    shown = answers({"m": "aa", "n": "bb"}, kind="model", choice_among="shown").assign(
        stimulus="s0", response=list("acbb"), options=['["b", "a"]', '["b", "c"]'] * 2
    )
    block = block_of(pd.concat([people, free, shown]), machine="m")
    pairwise, among = block["pairwise"], block["pairwise"]["among_shown"]
    assert (pairwise["human_model"], pairwise["model_model"]) == (0, 1)
    assert (among["human_model"], among["model_model"], among["guessing"]["human_model"]) == (
        0.5,
        0,
        0.5,
    )
    assert pairwise["guessing"] == {"human_human": 0.25, "human_model": 0}
    assert block["agreement"]["mean"] == 1


def test_a_model_is_matched_within_its_condition():
    people = pd.concat([answers({"p": "a"}, condition="x"), answers({"p": "a"}, condition="y")])
    model = people.assign(participant="m", kind="model", response=["a", "b"])
    conditions = dr.analyze(pd.concat([people, model]), machine="m").results["conditions"]
    assert [conditions[name]["agreement"]["mean"] for name in "xy"] == [1, 0]
    with pytest.raises(dr.UserError, match="two answers to the stimulus 's0'"):
        dr.analyze(pd.concat([people, model.assign(condition="")]))
    with pytest.raises(dr.UserError, match="answered none"):
        dr.analyze(pd.concat([people, model.assign(stimulus="s0.png")]), machine="m")


def test_shape_bias_counts_only_decided_answers_to_conflicting_images():
    table = pd.concat(
        [answers({"p": "sstxs", "q": "ssssx"}), answers({"m": "ttsxs"}, kind="model")]
    )
    table = table.assign(
        true_label="s", texture_label=list("tttts") * 3, options=json.dumps(list("stx"))
    )
    bias = block_of(table)["shape_bias"]
    assert (bias["mean"], bias["models"]["m"]["mean"]) == pytest.approx(((2 / 3 + 1) / 2, 1 / 3))
