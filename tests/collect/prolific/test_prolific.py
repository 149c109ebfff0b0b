"""The `prolific` commands, against the mock."""

import shutil
from dataclasses import replace

import pytest
from typer.testing import CliRunner
from visitors import configure

from duckrabbit.cli.main import app
from duckrabbit.collect import manage
from duckrabbit.collect.db import participants
from duckrabbit.collect.prolific import pay

SETTINGS = {"description": "Name ten digits.", "minutes": 6, "reward": 1.15}


@pytest.fixture
def command(host, study, tmp_path, monkeypatch):
    """Run `duckrabbit prolific NAME STUDY ...`, typing `answer` if asked; return its output."""
    monkeypatch.chdir(tmp_path)
    recruit = {"source": "prolific", "participants": 20, "prolific": SETTINGS}
    host.start(recruit=recruit, hosting={"public_url": "https://study.example"})

    def command(name, *options, answer=None, status=0):
        arguments = ["prolific", name, *map(str, [study, *options])]
        result = CliRunner().invoke(app, arguments, input=answer, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return command


@pytest.fixture
def crowd(command, host, prolific):
    """One person for each way in which a submission can stand."""
    command("draft")
    persons = {
        name: host.visitor(**prolific.send_someone(status=status))
        for name, status in {
            "good": "AWAITING REVIEW",
            "careless": "AWAITING REVIEW",
            "regretful": "AWAITING REVIEW",
            "partial": "AWAITING REVIEW",
            "absent": "AWAITING REVIEW",
            "slow": "TIMED-OUT",
            "returned": "RETURNED",
            "odd": "SOMETHING NEW",
        }.items()
    }
    persons["invented"] = host.visitor(PROLIFIC_PID="invented", STUDY_ID="study1", SESSION_ID="x")
    for name in ("good", "careless", "regretful", "slow"):
        host.finish(persons[name], attentive=name != "careless")
    for name in ("partial", "returned", "invented"):
        persons[name].consent()
    persons["partial"].answer(1)
    persons["regretful"].withdraw()
    return persons


def ids(crowd, *names, key="PROLIFIC_PID"):
    return [crowd[name].link[key] for name in names]


def test_a_draft_has_the_link_the_codes_and_the_reward_in_cents(command, host, study, prolific):
    assert "20 places × 1.15 (11.50 an hour) = 23.00" in command("draft")
    made = prolific.studies["study1"]
    assert made["external_study_url"] == (
        "https://study.example/?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
    )
    assert (made["reward"], made["total_available_places"], made["status"]) == (
        115,
        20,
        "UNPUBLISHED",
    )
    codes = {code["code_type"]: code["code"] for code in made["completion_codes"]}
    ours = host.study.file.recruit.codes
    assert (codes["COMPLETED"], codes["NO_CONSENT"], codes["INCOMPATIBLE_DEVICE"]) == (
        ours.completed,
        ours.declined,
        ours.device,
    )
    configure(study, recruit={"participants": 30})
    assert "Updated" in command("draft")
    assert [each["total_available_places"] for each in prolific.studies.values()] == [30]


def test_a_draft_whose_reply_was_lost_is_not_made_twice(command, prolific):
    prolific.studies = {f"other{n}": {"id": f"other{n}"} for n in range(5)}
    prolific.faults = [429, 503, "lost"]
    assert "safe to run again" in command("draft", status=2)
    command("draft")
    assert len(prolific.studies) == 6


def test_publishing_shows_the_sum_asks_and_happens_once(command, prolific):
    assert "prolific draft" in command("publish", status=2)
    command("draft")
    assert "23.00" in command("publish", answer="n\n")
    assert "--yes" in command("publish", status=2)
    assert prolific.studies["study1"]["status"] == "UNPUBLISHED"
    assert "now ACTIVE" in command("publish", answer="y\n")
    assert "Nothing was done" in command("publish", "--yes") + command("draft")
    steps = [command("pause"), command("pause"), command("publish", "--yes"), command("stop")]
    assert ["now" in step for step in steps] == [True, False, True, True]


def test_a_study_that_nobody_could_finish_is_not_published(command, study, stimuli):
    command("draft")
    configure(study, recruit={"codes": {"completed": "CHANGED"}})
    assert "not among the codes" in command("publish", "--yes", status=2)
    command("draft")
    shutil.rmtree(stimuli)
    assert "does not exist" in command("publish", "--yes", status=2)
    assert "nothing to approve" in command("approve")


def test_what_is_missing_is_named(command, study, monkeypatch):
    configure(study, recruit={"prolific": {"reward": None, "minutes": None}})
    assert "needs recruit.prolific.minutes, recruit.prolific.reward" in command("draft", status=2)
    monkeypatch.setenv("PROLIFIC_API_TOKEN", "wrong")
    assert "refuses the token" in command("reconcile", status=2)
    monkeypatch.delenv("PROLIFIC_API_TOKEN")
    assert "PROLIFIC_API_TOKEN holds no token" in command("reconcile", status=2)


def test_reconciling_lists_each_disagreement_and_reopens_a_returned_place(command, crowd, study):
    output = command("reconcile")
    listed = [
        name for name, person in crowd.items() if f"\n{person.link['PROLIFIC_PID']}" in output
    ]
    assert listed == ["partial", "absent", "slow", "odd", "invented"]
    assert "Prolific: AWAITING REVIEW. Here: answered 1 of 10." in output
    assert "Prolific: TIMED OUT. Here: answered 10 of 10." in output
    status = manage.export_participants(study).set_index("participant")["status"]
    assert (status[crowd["returned"].id], status[crowd["slow"].id]) == ("dropped out", "usable")


def test_everybody_who_did_the_work_is_approved_once(command, crowd, study, prolific, monkeypatch):
    monkeypatch.setattr(pay, "LARGEST_APPROVAL", 2)
    assert "Approving 3 submission(s) pays 3.45" in command("approve", answer="\n")
    assert prolific.approvals == []
    assert "2 submission(s) without all their answers" in command("approve", answer="y\n")
    assert "still working on 3" in command("approve", "--yes")
    assert prolific.approvals == ids(crowd, "good", "careless", "regretful", key="SESSION_ID")
    assert not manage.export_participants(study)["paid"].any()
    prolific.settle()
    assert "nothing to approve" in command("approve", "--yes")
    paid = manage.export_participants(study).query("paid")["participant"].tolist()
    assert paid == [crowd["good"].id, crowd["careless"].id]


def test_bonuses_are_listed_in_whole_units_and_never_twice(command, crowd, prolific, tmp_path):
    good, *others = ids(crowd, "good", "careless", "regretful", "slow")
    assert "come to 2.00" in command("bonuses", "--amount", "0.5", "--out", "no.txt", answer="n\n")
    command("bonuses", "--amount", "0.5", "--out", "first.txt", "--yes")
    assert (tmp_path / "first.txt").read_text() == "".join(
        f"{id_},0.50\n" for id_ in (good, *others)
    )
    assert "Nobody is owed" in command("bonuses", "--amount", "0.50", "--out", "no.txt", "--yes")
    (tmp_path / "more.csv").write_text(f"Participant;Amount\n{crowd['good'].id};1,25\n")
    command("bonuses", "--amounts", "more.csv", "--out", "second.txt", "--yes")
    assert (tmp_path / "second.txt").read_text() == f"{good},0.75\n"
    prolific.submissions[crowd["good"].link["SESSION_ID"]]["bonus_payments"] = [50]
    command("bonuses", "--amount", "0.5", "--again", "--out", "third.txt", "--yes")
    assert (tmp_path / "third.txt").read_text() == "".join(f"{id_},0.50\n" for id_ in others)
    for amount in ("-1", "nan", "$1", "0.005", "1e400"):
        assert "such as 1.50" in command(
            "bonuses", f"--amount={amount}", "--out", "no.txt", status=2
        )
    (tmp_path / "more.csv").write_text(f"participant,amount\n{good},1\n{crowd['good'].id},1\n")
    assert "row 3" in command("bonuses", "--amounts", "more.csv", "--out", "no.txt", status=2)
    assert not (tmp_path / "no.txt").exists()
    assert not [path for _, path in prolific.calls if "bonus" in path]


def test_people_who_are_invited_back_return_to_their_own_session(command, crowd, host, prolific):
    good = crowd["good"]
    host.do(
        participants.append_trials,
        good.id,
        [replace(host.do(participants.read, good.id).trials[0], number=11)],
    )
    for _ in range(2):
        output = command("invite", "--reward", "0.60", "--minutes", 3)
    assert "2 places × 0.60" in output
    assert "1 of them have no further trials" in output
    assert prolific.groups == {"group1": set(ids(crowd, "good", "slow"))}
    assert (list(prolific.studies), prolific.studies["study2"]["status"]) == (
        ["study1", "study2"],
        "UNPUBLISHED",
    )
    assert prolific.studies["study2"]["filters"] == [
        {"filter_id": "participant_group_allowlist", "selected_values": ["group1"]}
    ]
    command("publish", "--round", 2, "--yes")
    back, uninvited = (
        host.visitor(**prolific.send_someone("study2", "AWAITING REVIEW", person))
        for person in ids(crowd, "good", "careless")
    )
    assert uninvited.enter()["state"] == "taken"
    del prolific.submissions[uninvited.link["SESSION_ID"]]
    assert (back.enter()["participant"], list(back.shown)) == (good.id, [11])
    assert "pays 3.45" in command("approve", "--yes")
    back.answer(11)
    assert "pays 0.60" in command("approve", "--yes")


def test_people_can_be_invited_to_another_study(command, crowd, study, prolific):
    (following := study.with_name("next")).mkdir()
    (following / "study.yaml").write_text((study / "study.yaml").read_text())
    (following / "catch").symlink_to(study / "catch")
    configure(following, hosting={"public_url": "https://next.example"})
    assert "not the id of a participant who finished" in command(
        "invite", "--participant", "x", status=2
    )
    command("invite", "--to", following, "--participant", crowd["careless"].id)
    assert prolific.groups == {"group1": set(ids(crowd, "careless"))}
    assert prolific.studies["study2"]["external_study_url"].startswith("https://next.example/?")
