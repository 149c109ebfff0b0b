import json

import numpy as np
import pandas as pd
import pingouin
import pytest
from helpers import answers, block_of, random_trials
from scipy import stats

import duckrabbit as dr

SIX = json.dumps(list("abcdef"))


def by_stimulus(*given, **columns):
    return answers(
        dict(enumerate(zip(*given, strict=True))), machine_label="a", options=SIX, **columns
    )


def test_each_stimulus_has_its_exact_test_and_interval():
    analysis = dr.analyze(random_trials(0, people=40, models=0))
    table, summary = (
        analysis.tables["stimuli"],
        analysis.results["conditions"]["all"]["per_stimulus"],
    )
    for row in table.itertuples():
        oracle = stats.binomtest(row.n_agreeing, row.n, 0.25)
        assert (row.p, row.ci_low, row.ci_high) == pytest.approx(
            (oracle.pvalue, *oracle.proportion_ci())
        )
    assert table["p_holm"].tolist() == pytest.approx(pingouin.multicomp(table["p"].tolist())[1])
    assert summary["skew"]["value"] == pytest.approx(table["agreement"].skew())
    assert summary["median"]["value"] == table["agreement"].median()
    assert summary["n_significantly_above"] == len(table.query("p < 0.05 and agreement > 0.25")) > 0


def test_the_part_of_the_effect_that_the_top_image_carries():
    top, *_ = block_of(by_stimulus("aaaaaa", "aabbbb", "abbbbb", "abbbbb"))["per_stimulus"][
        "top_images"
    ]
    assert (top["n"], top["share_of_effect"]) == (1, pytest.approx(5 / 6))
    assert top["agreement_of_rest"]["mean"] == pytest.approx(4 / 18)
    assert (
        block_of(by_stimulus("bbbbbb", "abbbbb"))["per_stimulus"]["top_images"][0][
            "share_of_effect"
        ]
        is None
    )


def test_ranks_share_ties_and_count_labels_that_nobody_chose():
    analysis = dr.analyze(by_stimulus("aaab", "aabb", "bbca", "bbbb"))
    assert analysis.tables["stimuli"]["machine_label_rank"].tolist() == [1, 1.5, 2.5, 4]
    ranks = analysis.results["conditions"]["all"]["machine_label_rank"]
    assert (ranks["top_1"]["mean"], ranks["top_5"]["mean"]) == pytest.approx((1.5 / 4, 3.8 / 4))
    assert (ranks["guessing"], ranks["top_5"]["guessing"]) == pytest.approx((3.5, 5 / 6))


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


def test_pair_outcomes_of_a_hand_case():
    """Intended twice, swapped, biased, one outside, one missed, and one left unmatched."""
    table = answers(
        {"p": "3353333", "q": [*"55339", ""]}, options=json.dumps(list(range(10))), round=2
    )
    first = table["participant"] == "p"
    table = table.assign(
        partner=np.where(first, "q", "p"), assigned_target=np.where(first, "3", "5")
    )
    pairs = block_of(table)["pairs"]
    assert [
        pairs[key] for key in ("success", "bias", "failure", "targeted_ratio")
    ] == pytest.approx([3 / 6, 1 / 6, 2 / 6, 2 / 3])
    assert (pairs["n_pairs"], pairs["n_unmatched"], pairs["guessing"]["success"]) == (
        1,
        1,
        pytest.approx(0.02),
    )
    before = table.assign(round=1, assigned_target="", target_a="3", target_b="5", response="3")
    rounds = block_of(pd.concat([before, table]))["pairs"]["by_round"]
    assert (rounds["1"]["bias"], rounds["1"]["targeted_ratio"], rounds["2"]["success"]) == (
        1,
        None,
        0.5,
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
