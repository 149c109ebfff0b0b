import pandas as pd
import pytest
from helpers import answers, block_of

import duckrabbit as dr


def means(conditions):
    return {name: block["agreement"]["mean"] for name, block in conditions.items()}


def test_simulated_observers_are_never_pooled_with_people():
    people, simulated = answers({"p": "aa"}), answers({"p": "bb"}, kind="simulated")
    results = dr.analyze(pd.concat([people, simulated]).assign(machine_label="a")).results
    assert means(results["conditions"]) == {"all": 1, "all (simulated)": 0}
    assert results["simulated"]


def test_exclusions_are_listed_and_shown_both_ways():
    table = answers({"kept": "aa", "out": "bb"}, machine_label="a")
    table.loc[3, "excluded"] = "too fast"
    results = dr.analyze(table).results
    assert results["excluded"] == [{"participant": "out", "reason": "too fast"}]
    assert means(results["conditions"]) == {"all": 1}
    assert means(results["conditions_before_exclusion"]) == {"all": 0.5}


def test_catch_trials_count_in_nothing():
    table = answers({"p": "aab"}, machine_label="a").assign(catch=[False, False, True])
    block = dr.analyze(table).results["conditions"]["all"]
    assert (block["n_trials"], block["n_stimuli"], block["agreement"]["mean"]) == (2, 2, 1)


@pytest.mark.parametrize(("conditions", "names"), [("xx", {"all"}), ("xy", {"x", "y"})])
def test_a_single_condition_is_called_all(conditions, names):
    table = answers({"p": "ab"}).assign(condition=list(conditions))
    assert set(dr.analyze(table).results["conditions"]) == names


def test_practice_trials_count_in_nothing():
    table = answers({"p": "baa"}, machine_label="a").assign(practice=[True, False, False])
    assert means(dr.analyze(table).results["conditions"]) == {"all": 1}


def test_each_rule_excludes_only_those_who_break_it():
    table = answers(
        dict.fromkeys(["fine", "quick", "rushed", "lax", "named"], "aaaa") | {"short": "a"}
    )
    times = {"quick": [900, 900, 900, 9000], "rushed": [400] * 4}
    table["rt_ms"] = [t for p in table["participant"].unique() for t in times.get(p, [1000] * 4)][
        :21
    ]
    table = table.assign(machine_label="a", true_label="a", catch=table["stimulus"] == "s3")
    table.loc[(table["participant"] == "lax") & table["catch"], "response"] = "b"
    rules = dr.Exclusions(
        min_trials=3, min_median_rt=1000, min_mean_rt=500, max_catch_errors=0, exclude=["named"]
    )
    results = dr.analyze(table, exclusions=rules).results
    assert {out["participant"]: out["reason"] for out in results["excluded"]} == {
        "quick": "median response time 900 ms, under 1000 ms",
        "rushed": "median response time 400 ms, under 1000 ms; "
        "mean response time 400 ms, under 500 ms",
        "lax": "failed 1 of 1 catch trials",
        "named": "named for exclusion",
        "short": "incomplete: 1 of 3 trials",
    }
    assert dr.analyze(table).results["excluded"] == []


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"min_mean_rt": 500}, "no rt_ms"),
        ({"max_catch_errors": 0}, "no catch"),
        ({"exclude": ["q"]}, "no participant 'q'"),
    ],
)
def test_a_rule_with_nothing_to_go_on_is_refused(rule, message):
    with pytest.raises(dr.UserError, match=message):
        dr.analyze(answers({"p": "a"}), exclusions=dr.Exclusions(**rule))


def test_equal_ids_in_two_studies_are_two_people_unless_told_otherwise():
    first = answers({"1": "aa", "2": "ab", "3": "ab"}, study="x")
    second = answers({"1": "ab", "2": "bb", "3": "ab"}, study="y")
    table = pd.concat([first, second]).assign(machine_label="a")
    apart, same = (dr.analyze(table, same_participants=s).results for s in (False, True))
    assert list(apart["conditions"]) == ["x", "y"]
    assert [(t["test"], t["df"]) for t in apart["comparisons"]] == [
        ("between-participant t-test", 4)
    ]
    assert "different people" in apart["notes"][0]
    assert [(t["test"], t["df"]) for t in same["comparisons"]] == [("within-participant t-test", 2)]


def test_labels_that_can_never_match_are_pointed_out():
    assert (
        "Spell the two alike"
        in dr.analyze(answers({"p": "01"}, machine_label="cat")).results["notes"][0]
    )
    table = answers({"p": "ab"}, machine_label="c", options='["a", "b"]')
    assert "2 rows: the machine_label is not among" in dr.analyze(table).results["notes"][0]


def test_partial_or_stray_models_are_pointed_out_and_leave_the_ceiling_alone():
    people = answers({"p": "aab", "q": "abb"})
    models = [
        answers({"net": "a", "whole": "aaa"}, kind="model"),
        answers({"far": "a"}, kind="model").assign(stimulus="x"),
    ]
    results = dr.analyze(pd.concat([people, *models]), machine="net").results
    assert "4 rows: no machine label (as for 's1')" in results["notes"][0]
    assert "no answer of far" in results["notes"][1]
    block = results["conditions"]["all"]
    assert block["ceiling"] == block_of(people)["ceiling"]
    assert [(row["model"], row["n_stimuli"]) for row in block["model_ranking"]] == [("whole", 3)]


def test_two_questions_about_one_image_are_two_stimuli():
    asked = [
        answers({"p": [said], "q": [said]}, prompt=prompt)
        for prompt, said in (("cat", "yes"), ("dog", "no"))
    ]
    block = block_of(pd.concat([*asked, answers({"net": ["yes"]}, kind="model")]))
    assert (block["pairwise"]["human_human"], block["pairwise"]["human_model"]) == (1, 0.5)
    assert "self_agreement" not in block


def test_a_notebook_table_may_hold_lists_numbers_and_gaps():
    table = pd.DataFrame(
        {"participant": [1, 1, 2], "stimulus": [7, 8, 7], "response": [3, None, 5]}
    )
    block = block_of(table.assign(machine_label=3, options=[[3, 5]] * 3).set_axis([0, 0, 0]))
    assert (block["agreement"]["mean"], block["chance"], block["n_missed"]) == (0.25, 0.5, 1)


@pytest.mark.parametrize(
    ("experiment", "kappas", "agreement"),
    [
        ("edges", (0.31844, 0.03626), (0.14375, 0.01443)),
        ("cue-conflict", (0.33105, 0.06800), (0.18672, 0.01059)),
    ],
)
def test_the_published_values_of_ten_people_and_25_networks(
    public_data, experiment, kappas, agreement
):
    block = block_of(
        dr.read_trials(public_data / "geirhos" / experiment / "trials"), machine="resnet50"
    )
    kappa, mean = block["error_consistency"], block["agreement"]
    assert (round(kappa["human_human"], 5), round(kappa["models"]["resnet50"], 5)) == kappas
    assert (round(mean["mean"], 5), round(mean["sd"], 5)) == agreement
    assert (block["n_participants"], len(block["model_ranking"]), block["chance"]) == (
        10,
        25,
        1 / 16,
    )
    assert ("shape_bias" in block) == (experiment == "cue-conflict")
