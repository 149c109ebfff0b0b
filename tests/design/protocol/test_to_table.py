"""A participant's rows of the trial table."""

from dataclasses import replace

import pytest
from made_up import ANSWER_FIELDS, BEST_WORST_TRIAL, FREE_LABEL_TRIAL, LABEL_TRIAL

import duckrabbit as dr
from duckrabbit.design.config.schema import Exclude
from duckrabbit.design.protocol import payloads
from duckrabbit.design.protocol.to_table import exclusion_reason, participant_rows
from duckrabbit.design.study import open_study
from duckrabbit.design.trial_lists.sequence import plan_trials
from duckrabbit.design.trial_lists.trial import Trial


def test_a_position_is_stored_as_its_label_with_the_options_in_the_order_shown():
    answer = payloads.checked_answer(LABEL_TRIAL, ANSWER_FIELDS | {"choices": [2]})
    [row] = participant_rows(
        "p", "human", [LABEL_TRIAL], {1: answer}, Exclude(), files={"s1": "s1.png"}
    )
    assert (row["response"], row["options"], row["image_file"]) == (
        "n3",
        '["n1", "n2", "n3"]',
        "s1.png",
    )


@pytest.mark.parametrize(
    ("trial", "body", "rows"),
    [
        (BEST_WORST_TRIAL, {"choices": [2, 0]}, [("best", "s3"), ("worst", "s1")]),
        (replace(BEST_WORST_TRIAL, timed=True), {}, [("best", ""), ("worst", "")]),
        (
            FREE_LABEL_TRIAL,
            {"texts": [" a\0cat ", "007"]},
            [("free_1", "a cat"), ("free_2", "007")],
        ),
    ],
)
def test_each_question_gets_a_row(trial, body, rows):
    made = participant_rows(
        "p", "human", [trial], {1: payloads.checked_answer(trial, ANSWER_FIELDS | body)}, Exclude()
    )
    assert [(row["question"], row["response"]) for row in made] == rows


def test_a_trial_of_a_later_round_needs_nothing_but_its_record(stimuli, tmp_path):
    trials = plan_trials(
        open_study(dr.init_study("bam-pairs", tmp_path / "pairs", stimuli=stimuli)), 0
    )
    second = {"round": 2, "partner": "q", "assigned_target": "5", "target_a": "5", "target_b": "3"}
    made = replace(
        trials[0], number=11, stimulus="new", views=("new",), catch=False, columns=second
    )
    trials.append(Trial.from_record(made.to_record()))
    answers = {
        t.number: payloads.checked_answer(t, payloads.sample_answer(payloads.trial_payload(t), 5))
        for t in trials
    }
    rows = participant_rows("p", "human", trials, answers, Exclude())
    facts = [
        (row["round"], row["partner"], row["assigned_target"], row["response"]) for row in rows
    ]
    assert facts == [(1, "", "", "5")] * 10 + [(2, "q", "5", "5")]


@pytest.mark.parametrize(
    ("times", "wrong", "reason"),
    [
        ([1000, 1000, 1000], 1, ""),
        ([1000, 1000, 1000], 2, "failed 2 of 2 catch trials"),
        ([999, 999, 9000], 0, "median response time 999 ms, under 1000 ms"),
        ([100, 1000, 1000], 0, "mean response time 700 ms, under 800 ms"),
        ([1000, 1000], 0, "incomplete: answered 3 of 4 trials"),
    ],
)
def test_exclusion_rules_at_their_limits(times, wrong, reason):
    catch = replace(LABEL_TRIAL, catch=True, columns={"true_label": "n1"})
    trials = [
        replace(t, number=n)
        for n, t in enumerate([replace(LABEL_TRIAL, practice=True), catch, catch, LABEL_TRIAL])
    ]
    given = {
        n: {"response": "n2" if n <= wrong else "n1", "rt_ms": rt}
        for n, rt in enumerate([1, *times])
    }
    rules = Exclude(catch_errors_above=1, median_rt_below_ms=1000, mean_rt_below_ms=800)
    assert exclusion_reason(trials, given, rules) == reason
