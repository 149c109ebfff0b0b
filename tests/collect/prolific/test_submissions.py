"""Comparing the mock's submissions with the stored answers."""

import duckrabbit as dr
from duckrabbit.collect.prolific.submissions import prolific_reconcile


def test_reconciling_lists_each_disagreement_and_reopens_a_returned_place(command, crowd, study):
    output = command("reconcile")
    listed = [
        name for name, person in crowd.items() if f"\n{person.link['PROLIFIC_PID']}" in output
    ]
    assert listed == ["partial", "absent", "slow", "odd", "invented"]
    assert "Prolific: AWAITING REVIEW. Here: answered 1 of 10." in output
    assert "Prolific: TIMED OUT. Here: answered 10 of 10." in output
    status = dr.export_participants(study).set_index("participant")["status"]
    assert (status[crowd["returned"].id], status[crowd["slow"].id]) == ("dropped out", "usable")


def test_the_table_has_a_row_for_each_submission_and_each_person_without_one(crowd, study):
    table = prolific_reconcile(study)
    assert table["prolific_id"].tolist() == crowd.ids(*crowd)
    table.index = list(crowd)
    columns = ["submission", "participant", "round", "status", "stored"]
    [good_submission] = crowd.ids("good", key="SESSION_ID")
    assert table.loc[["good", "invented"], columns].to_numpy().tolist() == [
        [good_submission, crowd["good"].id, 1, "AWAITING REVIEW", "answered 10 of 10"],
        ["", crowd["invented"].id, 1, "no submission", "answered 0 of 10"],
    ]
    assert table.loc["regretful", ["participant", "stored", "advice"]].tolist() == [
        *("", "finished, then withdrew", "")
    ]


def test_a_study_without_submissions_has_no_differences(command):
    command("draft")
    assert "0 submission(s) (none yet), 0 difference(s)." in command("reconcile")
