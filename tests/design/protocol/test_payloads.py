"""What passes between the page and the server, and the rows that come of it."""

import json
from dataclasses import replace

import pytest
from made_up import paper_like

import duckrabbit as dr
from duckrabbit.design.config.schema import Exclude
from duckrabbit.design.protocol import payloads
from duckrabbit.design.protocol.to_table import exclusion_reason, flags, participant_rows
from duckrabbit.design.study import open_study
from duckrabbit.design.trial_lists.sequence import plan_trials
from duckrabbit.design.trial_lists.trial import Trial

LABEL = Trial(1, "s1", ("n1", "n2", "n3"), views=("s1",), names=("cat", "dog", "owl"))
GROUP = Trial(1, "cat", ("s1", "s2", "s3"), kind="best_worst", prompt="cat")
FREE = Trial(1, "s1", kind="free_labels", views=("s1",), texts=2)
BODY = {"rt_ms": 900, "input": "mouse", "drawn_px": 224, "pixel_ratio": 1}


@pytest.mark.parametrize("template", ["zhou-4", "zhou-5", "zhou-7", "dujmovic-3", "bam-pairs"])
def test_a_record_gives_its_trial_back(template, tmp_path):
    folder = dr.init_study(template, tmp_path / "study", **paper_like(template, tmp_path, scale=0))
    for trial in plan_trials(open_study(folder), 0):
        assert Trial.from_record(json.loads(json.dumps(trial.to_record()))) == trial


def test_the_page_sees_the_same_whatever_the_right_answer():
    other = replace(LABEL, stimulus="catch/dog/1", views=("catch/dog/1",), catch=True, repeat=True)
    other = replace(other, columns={"true_label": "n2", "condition": "competitive"})
    seen = {"number": 1, "kind": "label", "part": 0, "images": 1, "views": [0]}
    assert (
        payloads.trial_payload(LABEL)
        == payloads.trial_payload(other)
        == seen | {"buttons": ["cat", "dog", "owl"]}
    )


def test_a_position_is_stored_as_its_label_with_the_options_in_the_order_shown():
    answer = payloads.checked_answer(LABEL, BODY | {"choices": [2]})
    [row] = participant_rows("p", "human", [LABEL], {1: answer}, Exclude(), files={"s1": "s1.png"})
    assert (row["response"], row["options"], row["image_file"]) == (
        "n3",
        '["n1", "n2", "n3"]',
        "s1.png",
    )


@pytest.mark.parametrize(
    ("trial", "body"),
    [
        (LABEL, {}),
        (LABEL, {"choices": [3]}),
        (LABEL, {"choices": [-1]}),
        (LABEL, {"choices": [True]}),
        (LABEL, {"choices": [0, 1]}),
        (LABEL, {"choices": [0], "texts": ["a"]}),
        (LABEL, {"choices": [0], "response": "n1"}),
        (LABEL, {"choices": [0], "rt_ms": float("nan")}),
        (LABEL, {"choices": [0], "confidence": 1}),
        (replace(LABEL, confidence=5), {"choices": [0]}),
        (replace(LABEL, confidence=5), {"choices": [0], "confidence": 6}),
        (GROUP, {"choices": [1, 1]}),
        (FREE, {"texts": ["cat"]}),
        (FREE, {"texts": ["cat", " "]}),
        (FREE, {"texts": ["cat", "x" * 81]}),
        (FREE, {"texts": ["cat", "\ud800"]}),
    ],
)
def test_an_answer_that_the_page_could_not_give_is_refused(trial, body):
    with pytest.raises(ValueError, match=r"^.{5,200}$"):
        payloads.checked_answer(trial, BODY | body)


@pytest.mark.parametrize("body", [None, [], {}, {"type": "focus"}, {"type": "\ud800"}])
def test_an_unknown_event_is_refused(body):
    with pytest.raises(ValueError, match=r"^.{5,200}$") as refusal:
        payloads.checked_event(body)
    assert str(refusal.value).encode()


@pytest.mark.parametrize(
    ("trial", "body", "rows"),
    [
        (GROUP, {"choices": [2, 0]}, [("best", "s3"), ("worst", "s1")]),
        (replace(GROUP, timed=True), {}, [("best", ""), ("worst", "")]),
        (FREE, {"texts": [" a\0cat ", "007"]}, [("free_1", "a cat"), ("free_2", "007")]),
    ],
)
def test_each_question_gets_a_row(trial, body, rows):
    made = participant_rows(
        "p", "human", [trial], {1: payloads.checked_answer(trial, BODY | body)}, Exclude()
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
    catch = replace(LABEL, catch=True, columns={"true_label": "n1"})
    trials = [
        replace(t, number=n)
        for n, t in enumerate([replace(LABEL, practice=True), catch, catch, LABEL])
    ]
    given = {
        n: {"response": "n2" if n <= wrong else "n1", "rt_ms": rt}
        for n, rt in enumerate([1, *times])
    }
    rules = Exclude(catch_errors_above=1, median_rt_below_ms=1000, mean_rt_below_ms=800)
    assert exclusion_reason(trials, given, rules) == reason


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (lambda n: {}, []),
        (lambda n: {"rt_ms": 100 + 10 * n}, ["very fast answers"]),
        (lambda n: {"rt_ms": 1500 + n}, ["very even response times"]),
        (lambda n: {"rt_ms": 7000 + 150 * n}, ["very even response times"]),
        (lambda n: {"response": "n2"}, ["always the same button"]),
        (lambda n: {"pasted": n == 3}, ["pasted text"]),
        (lambda n: {"pixel_ratio": 1 + n // 6}, ["zoom or screen changed"]),
    ],
)
def test_signals_are_flagged_and_exclude_nobody(changes, expected):
    trials = [replace(LABEL, number=n) for n in range(12)]
    given = {
        n: {"response": f"n{n % 3 + 1}", "rt_ms": 800 + 90 * n} | changes(n) for n in range(12)
    }
    assert flags(trials, given) == expected
    assert exclusion_reason(trials, given, Exclude()) == ""
