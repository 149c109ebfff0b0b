import json
from itertools import permutations

import pytest
import torch
from filelock import FileLock
from visitors import configure

import duckrabbit as dr
from duckrabbit.collect.db import participants
from duckrabbit.collect.manage import withdraw
from duckrabbit.loop import pairing
from duckrabbit.loop import participants as members
from duckrabbit.trials.columns import BEFORE, CONTROL, STEERED


def answer_all(host, visitor, choice, *, attentive=True):
    """Answer what has been dealt, with one digit throughout, and return the session."""
    if visitor.id is None:
        visitor.consent()
    record = host.do(participants.read, visitor.id)
    for trial in record.trials[len(record.answers) :]:
        right = trial.catch and attentive
        place = int(trial.columns["true_label"]) + (not right) if trial.catch else choice
        visitor.answer(trial.number, place).raise_for_status()
    return visitor.session()


def round_one(host, worker, visitor, choice, **how):
    while len(host.do(participants.read, visitor.id).answers if visitor.id else ()) < 13:
        worker.step()
        session = answer_all(host, visitor, choice, **how)
    return session


def test_one_sitting_goes_from_chosen_batches_to_the_partners_differences(running):
    host, start = running(True)
    worker, (first, second) = start(), (host.visitor(), host.visitor())
    opening = first.consent()
    assert (opening["total"], len(opening["remaining"]) in (5, 6)) == (19, True)
    waiting = round_one(host, worker, first, 4)
    assert (waiting["remaining"], waiting["end"], worker.step()) == ([], None, False)
    assert not dr.export_participants(host.folder)["complete"].any()
    round_one(host, worker, second, 9)
    assert worker.step()
    assert first.session()["remaining"][0]["pause"] == "block"
    assert first.call("GET", "trials/19/images/0").content[1:4] == b"PNG"
    end = answer_all(host, first, 4)["end"]
    assert (end["code"], end["differences"]) == ("DONE", {"waiting": True})
    found = answer_all(host, second, 9)["end"]["differences"]
    assert (found["count"], found["of"]) == (6, 6)
    assert {(each["mine"], each["theirs"]) for each in found["images"]} == {("9", "4")}

    trials = dr.export_trials(host.folder).query("not catch")
    assert not trials.duplicated(["participant", "stimulus"]).any()
    assert trials.groupby("condition").size().to_dict() == {BEFORE: 24, STEERED: 8, CONTROL: 4}
    assert set(zip(trials["participant"], trials["partner"], strict=True)) == set(
        permutations((first.id, second.id))
    )
    shared = trials[trials.duplicated("stimulus", keep=False)].groupby("stimulus")
    assert len(shared) >= 5 + 6
    assert all(set(own["assigned_target"]) == {"4", "9"} for _, own in shared)
    for row in trials[trials["condition"] == STEERED].itertuples():
        own_side = row.guiding_model.split(" vs ")[row.assigned_target == row.target_b]
        assert own_side == row.participant
    assert trials[trials["condition"] == CONTROL]["guiding_model"].str.startswith("made-up").all()

    (report := host.folder / "loop/report").mkdir()
    second.withdraw()
    assert not report.exists()
    assert [path.name for path in host.folder.glob("loop/models/*/participants/p*")] == [first.id]
    assert first.session()["end"]["differences"] is None
    notes = " ".join(dr.analyze(dr.export_trials(host.folder)).results["notes"])
    assert f"a partner (such as {second.id}) has no answers" in notes
    assert "It cannot split" in notes
    withdraw(host.folder, [first.id])
    assert not list(host.folder.glob("loop/models/*/participants/p*"))


def test_the_server_alone_lets_a_stranded_person_finish_with_their_code(running):
    host, _ = running(True, wait_minutes=1e-7)
    end = answer_all(host, host.visitor(), 4)["end"]
    assert (end["code"], "could not be prepared" in end["text"]) == ("DONE", True)
    assert dr.export_participants(host.folder)["status"].tolist() == ["usable"]


def test_somebody_excluded_in_round_one_is_let_go_and_nobody_is_paired_with_them(running):
    host, start = running(True, batch=None)
    worker, careful, careless = start(), host.visitor(), host.visitor()
    answer_all(host, careful, 4)
    answer_all(host, careless, 9, attentive=False)
    assert not worker.step()
    assert (careless.session()["end"]["code"], careful.session()["end"]) == ("DONE", None)
    assert host.told == [
        f"{careful.id} has finished round one.",
        f"{careless.id} is not paired: failed 1 of 1 catch trials.",
    ]


def test_a_kill_before_the_deal_loses_nothing_and_doubles_nothing(running, monkeypatch):
    host, start = running(False)
    visitors = [host.visitor() for _ in range(2)]
    for visitor, choice in zip(visitors, (4, 9), strict=True):
        assert "first of two parts" in answer_all(host, visitor, choice)["end"]["text"]
    deal = participants.append_trials

    def killed_between_the_two(db, participant, trials):
        if participant == visitors[1].id:
            raise KeyboardInterrupt
        deal(db, participant, trials)

    with monkeypatch.context() as patch:
        patch.setattr(members.people, "deal", killed_between_the_two)
        with pytest.raises(KeyboardInterrupt):
            start().step()
    assert [visitor.session()["total"] for visitor in visitors] == [13, 13]
    monkeypatch.setattr("duckrabbit.loop.round_two.synthesize", None)
    worker = start()
    assert (worker.step(), worker.step()) == (True, False)
    assert [len(visitor.session()["remaining"]) for visitor in visitors] == [6, 6]
    (made,) = host.folder.glob("loop/pairs/*/steered/set-1")
    assert len(dr.verify_set(made)) == 4


def test_across_days_given_pairs_wait_for_the_gap_and_outlast_an_absent_partner(running, run):
    host, _ = running(False, pairing="given", gap_minutes=60)
    assert "pairs.csv does not exist" in run("loop", host.folder, "--once").stderr
    a, b, c = (host.visitor() for _ in range(3))
    for visitor, choice in ((a, 4), (b, 4), (c, 9)):
        answer_all(host, visitor, choice)
    (host.folder / "pairs.csv").write_text(f"first,second\n{c.id},{a.id}\n{b.id},nobody\n")
    assert "Nobody is paired yet" in run("loop", host.folder, "--once").stdout
    told = []
    report = dr.run_loop(host.folder, once=True, hurry=True, tell=told.append)
    assert "no earlier answers of people" in told[0]
    assert [visitor.session()["total"] for visitor in (a, b, c)] == [19, 13, 19]
    assert f"Round two is not finished by: {a.id}, {c.id}" in report.read_text(encoding="utf-8")
    answer_all(host, a, 4)
    results = dr.analyze(dr.export_trials(host.folder)).results
    assert (results["excluded"], results["steering"]) == ([], [])
    assert results["conditions"][BEFORE]["pairs"]["n_trials"] == 12
    with FileLock(host.folder / "loop/.lock"):
        assert "running on" in run("loop", host.folder, "--once").stderr


def test_a_rehearsal_pairs_by_disagreement_and_leaves_the_study_alone(pair_study, run, tmp_path):
    study = pair_study(True, pairing="disagreement", controls=0)
    observers = ("--observer", "digits/mlp", "--observer", "digits/cornet")
    result = run("loop", study, "--rehearse", 7, *observers, "--out", "out")
    assert "Fitted the group's model" in result.stdout
    trials = dr.read_trials(tmp_path / "out/trials.csv")
    assert set(trials["kind"]) == {"simulated"}
    assert trials[trials["condition"] == STEERED]["participant"].nunique() in (4, 6)
    (effect,) = json.loads((tmp_path / "out/report/results.json").read_text())["steering"]
    assert effect["steered_minus"] == BEFORE
    assert not (study / "study.sqlite").exists()


def test_the_matching_has_the_greatest_sum_where_a_greedy_one_would_not():
    table = torch.tensor([[0, 9, 8, 1], [9, 0, 1, 8], [8, 1, 0, 1], [1, 8, 1, 0]]) / 10
    assert pairing.by_disagreement("abcd", table) == [("a", "c"), ("b", "d")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [("a,b\nB,c", "row 3: 'B' is in row 2"), ("a,", "row 2: a cell is empty"), ("a,a", "already")],
)
def test_a_faulty_list_of_pairs_is_refused(tmp_path, rows, message):
    (tmp_path / "pairs.csv").write_text(f"first,second\n{rows}\n")
    with pytest.raises(dr.UserError, match=message):
        pairing.read_pairs(tmp_path / "pairs.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pairs": None}, "has no `pairs` section"),
        ({"pairs": {"one_sitting": False}}, "needs one_sitting"),
        ({"pairs": {"wait_minutes": 30}}, "would lose their place"),
        ({"pairs": {"min_trials": 13}}, "nobody could be paired"),
        ({"pairs": {"model": "digits/surrogate"}}, "has no class '0'"),
        ({"task": {"foils": "random"}}, "offers every label"),
    ],
)
def test_a_study_that_cannot_be_paired_is_refused(pair_study, change, message):
    configure(study := pair_study(True), **change)
    with pytest.raises(dr.UserError, match=message):
        dr.run_loop(study, once=True)
