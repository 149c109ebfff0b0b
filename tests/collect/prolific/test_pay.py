"""Approving submissions, against the mock of Prolific."""

import pytest

import duckrabbit as dr
from duckrabbit.collect.prolific import pay


def test_everybody_who_did_the_work_is_approved_once(command, crowd, study, prolific, monkeypatch):
    monkeypatch.setattr(pay, "LARGEST_APPROVAL", 2)
    assert "Approving 3 submission(s) pays 3.45" in command("approve", answer="\n")
    assert prolific.approvals == []
    assert "2 submission(s) without all their answers" in command("approve", answer="y\n")
    assert "still working on 3" in command("approve", "--yes")
    assert prolific.approvals == crowd.ids("good", "careless", "regretful", key="SESSION_ID")
    assert not dr.export_participants(study)["paid"].any()
    prolific.settle()
    assert "nothing to approve" in command("approve", "--yes")
    paid = dr.export_participants(study).query("paid")["participant"].tolist()
    assert paid == [crowd["good"].id, crowd["careless"].id]


def test_from_python_a_dry_run_pays_nobody_and_a_choice_can_be_made(crowd, study, prolific):
    good, careless, regretful, partial = crowd.ids(
        "good", "careless", "regretful", "partial", key="SESSION_ID"
    )
    due = pay.prolific_approve(study, dry_run=True)
    assert due["submission"].tolist() == [good, careless, regretful]
    assert due.attrs["notes"][0].startswith("2 submission(s) without all their answers")
    with pytest.raises(dr.UserError, match="`dry_run=` is None"):
        pay.prolific_approve(study, dry_run=None)
    with pytest.raises(dr.UserError, match="no submission 'typo'"):
        pay.prolific_approve(study, dry_run=False, submissions=[good, "typo"])
    for nobody in ([], partial):
        assert pay.prolific_approve(study, dry_run=False, submissions=nobody).empty
    assert prolific.approvals == []
    paid = pay.prolific_approve(study, dry_run=False, submissions=careless)
    assert (paid["participant"].tolist(), prolific.approvals) == (
        [crowd["careless"].id],
        [careless],
    )


def test_the_command_pays_no_more_than_it_showed(command, crowd, host, prolific, monkeypatch):
    def somebody_finishes_while_asked(*_, **__):
        return bool(host.finish(crowd["partial"]))

    monkeypatch.setattr("typer.confirm", somebody_finishes_while_asked)
    assert "Approved 3 for 3.45" in command("approve")
    assert prolific.approvals == crowd.ids("good", "careless", "regretful", key="SESSION_ID")
    assert "Approved 1 for 1.15" in command("approve", "--yes")
