"""The statistics that look at each stimulus: its agreement, and the rank of its machine label."""

import json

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
