import json

import pandas as pd
import pytest
from helpers import answers, block_of, random_trials
from scipy import stats


def test_practice_follows_the_trial_number_and_not_the_order_of_rows():
    table = random_trials(2, people=30, models=0)
    found = block_of(table.sample(frac=1, random_state=0))["practice"]
    table["hit"] = (table["response"] == table["machine_label"]) * 1.0
    curve, people = table.groupby("trial")["hit"].mean(), table.groupby("participant")["hit"]
    assert (found["r"], found["p"], found["df"]) == pytest.approx(
        (*stats.pearsonr(curve.index, curve), 10)
    )
    assert found["first_against_last"]["t"] == pytest.approx(
        stats.ttest_rel(people.last(), people.first()).statistic
    )


def test_best_and_worst_are_tallied_apart_from_all_else():
    offers = {"stimulus": "cat", "options": json.dumps(list("xyz"))}
    best = answers({"p": "x", "q": "x", "r": "y"}, question="best").assign(**offers)
    worst = answers({"p": "y", "q": "z", "r": [""]}, question="worst").assign(**offers)
    block = block_of(pd.concat([best, worst]))
    cat = block["best_worst"]["cat"]
    assert (cat["best"]["counts"], cat["best"]["chosen_most"]) == ({"x": 2, "y": 1, "z": 0}, ["x"])
    assert cat["worst"]["chosen_most"] == ["y", "z"]
    assert "pairwise" not in block


def test_free_labels_count_each_person_once_whatever_the_case():
    first = answers(
        {"p": ["Traffic  light"], "q": ["traffic light."], "r": ["NA"]}, question="free_1"
    )
    second = answers({"p": ["traffic light"], "q": ["lamp"], "r": [""]}, question="free_2")
    labels = block_of(pd.concat([first, second]))["free_labels"]["s0"]
    assert [(row["label"], row["count"]) for row in labels] == [
        ("traffic light", 2),
        ("lamp", 1),
        ("na", 1),
    ]


def test_confidence_and_repeated_trials():
    table = answers({"p": "abab"}, machine_label="a").assign(
        stimulus=list("xyxz"), confidence=[5, 1, 4, 2], trial=[1, 2, 3, 4]
    )
    block = block_of(table)
    assert {name: part["mean"] for name, part in block["confidence"].items()} == {
        "all": 3,
        "agreeing": 4.5,
        "disagreeing": 1.5,
    }
    assert (block["self_agreement"]["mean"], block["self_agreement"]["n_pairs"]) == (1, 1)
