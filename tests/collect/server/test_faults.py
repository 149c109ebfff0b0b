"""The known ways in which online studies lose or spoil data, tried against the whole server.

Faults of display are tested in ../static, and disagreements with the recruiter in ../prolific.
"""

import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import sqlalchemy as sql
from visitors import EVENT, TWO_CELLS

import duckrabbit as dr
from duckrabbit.collect import manage
from duckrabbit.collect.db import participants
from duckrabbit.collect.db.schema import items
from duckrabbit.collect.server.enrolment import extend_leases_after_downtime
from duckrabbit.core.io.files import sha256_of

pytestmark = pytest.mark.usefixtures("either_database")


def test_the_code_appears_only_once_the_server_holds_every_trial(host):
    visitor = host.start(recruit={"codes": {"completed": "FINISHED"}}).visitor()
    seen = visitor.call("GET", "study").text + json.dumps(visitor.consent())
    # The last trial overtakes the others, as an upload may.
    for number in (10, *range(1, 10)):
        seen += json.dumps([visitor.session(), visitor.enter(), visitor.leave("declined")])
        seen += visitor.answer(number).text
    assert "FINISHED" not in seen
    assert visitor.session()["end"]["code"] == "FINISHED"


def test_overlapping_uploads_are_each_stored_once(host, study):
    visitor = host.start().visitor()
    sent = [(number, choice) for number in range(1, 11) for choice in range(4)]
    with ThreadPoolExecutor(16) as pool:
        sessions = list(pool.map(lambda _: visitor.consent(), range(8)))
        firsts = list(pool.map(lambda each: visitor.answer(*each).json()["first"], sent))
    assert len({session["participant"] for session in sessions}) == 1
    kept = [(n, str(choice)) for (n, choice), first in zip(sent, firsts, strict=True) if first]
    table = dr.export_trials(study)
    assert list(zip(table["trial"], table["response"], strict=True)) == kept
    assert dr.export_participants(study)["answered"].tolist() == [10]


def test_a_reload_resumes_the_list_the_first_answer_stands_and_the_gap_is_logged(host, study):
    visitor = host.start().visitor()
    first = visitor.consent()
    visitor.answer(1, 7)
    visitor.client = host.start().client
    assert visitor.enter() == first | {"remaining": first["remaining"][1:], "answered": 1}
    assert visitor.answer(1, 2).json() == {"first": False}
    visitor.answer(2, 5, resumed=True, gap_ms=90_000)
    table = dr.export_trials(study)
    assert table["response"].tolist() == ["7", "5"]
    assert (table["resumed"].tolist(), table["gap_ms"][1]) == ([False, True], 90_000)
    assert table["stored_at"].is_monotonic_increasing


def test_dropouts_from_one_cell_leave_the_cells_equal_and_show_as_its_attrition(host, study):
    host.start(factors=TWO_CELLS, recruit={"participants": 8})
    rng, dropped = random.Random(1), 0
    while (visitor := host.visitor()).consent()["state"] == "session":
        if dr.export_participants(study)["cell"].iloc[-1] == "b" and rng.random() < 0.5:
            visitor.answer(1)
            host.lapse(visitor)
            dropped += 1
        else:
            host.finish(visitor)
    assert dropped
    assert sorted(dr.export_participants(study).query("usable")["slot"]) == list(range(8))
    table = dr.export_trials(study).query("excluded == '' and not catch")
    assert table.groupby("condition")["participant"].nunique().to_dict() == {"a": 4, "b": 4}
    attrition = manage.study_status(study).set_index("cell")["attrition"].to_dict()
    assert attrition == {"a": 0, "b": dropped / (dropped + 4)}


def test_previews_and_unusable_runs_fill_no_cell(host, study):
    host.start(recruit={"participants": 1})
    for link in ({"preview": host.keys.preview}, {"simulated": "1"}):
        assert host.finish(host.visitor(**link))["code"] is None
    careless = host.visitor()
    assert host.finish(careless, attentive=False)["code"]
    assert host.finish(host.visitor())["code"]
    assert host.visitor().consent()["state"] == "full"
    manage.mark_paid(study, [careless.id])
    facts = dr.export_participants(study)[["kind", "slot", "preview", "complete", "usable", "paid"]]
    assert facts.to_numpy().tolist() == [
        ["preview", 0, True, True, False, False],
        ["simulated", 0, False, True, True, False],
        ["human", 0, False, True, False, True],
        ["human", 0, False, True, True, False],
    ]
    assert Counter(dr.export_trials(study)["kind"]) == {"human": 20, "simulated": 10}


def test_the_options_are_stored_in_the_order_shown(host, study):
    host.start(task={"positions": "per_participant"})
    shown = []
    for visitor in (host.visitor(), host.visitor()):
        shown.append(visitor.consent()["remaining"][0]["buttons"])
        visitor.answer(1, 2)
    table = dr.export_trials(study)
    assert shown[0] != shown[1]
    assert table["options"].map(json.loads).tolist() == shown
    assert table["response"].tolist() == [buttons[2] for buttons in shown]


def test_a_closed_tab_is_no_withdrawal_and_a_latecomer_may_still_finish(host, study):
    host.start(recruit={"participants": 1})
    (late := host.visitor()).consent()
    late.answer(1, 3)
    assert host.visitor().consent()["state"] == "full"
    host.lapse(late)
    host.finish(host.visitor())
    assert len(dr.export_trials(study)) == 11
    assert host.finish(late)["code"]
    assert dr.export_participants(study)["usable"].tolist() == [True, True]


def test_time_that_the_server_was_down_does_not_end_the_leases_of_those_it_cut_off(host, study):
    host.start(recruit={"lease_minutes": 20})
    for minutes_ago in (90, 65, 60):
        (visitor := host.visitor()).consent()
        host.do(participants.update, visitor.id, lease_until=time.time() - 60 * (minutes_ago - 20))
    host.do(extend_leases_after_downtime, host.study)
    assert dr.export_participants(study)["status"].tolist() == [
        "dropped out",
        "active",
        "active",
    ]


def test_a_withdrawal_leaves_no_trace_of_the_person_in_the_database(host, study, either_database):
    host.start(recruit={"source": "panel", "participants": 2})
    leaver, stayer = host.visitor(id="the-leaver"), host.visitor(id="the-stayer")
    for visitor, rt_ms in ((leaver, 987654.25), (stayer, 123456.75)):
        visitor.consent()
        visitor.answer(1, rt_ms=rt_ms)
        visitor.call("PUT", "events/e1", EVENT | {"at_ms": rt_ms + 1})

    def traces(*texts):
        file = study / "study.sqlite"
        held = host.dump().encode() if either_database == "postgresql" else file.read_bytes()
        return [text.encode() in held for text in texts]

    theirs = ("the-leaver", "987654.25", "987655.25")
    assert all(traces(*theirs))
    assert leaver.withdraw()["state"] == leaver.withdraw()["state"] == "withdrawn"
    assert not any(traces(*theirs))
    assert all(traces("the-stayer", "123456.75", "123457.75"))
    # An answer that was still on its way must not bring anything back.
    assert leaver.answer(2).status_code == leaver.call("PUT", "events/e2", EVENT).status_code == 410
    assert leaver.call("GET", "trials/1/images/0").status_code == 410
    for again in (leaver.session, leaver.consent, host.visitor(id="the-leaver").consent):
        assert again()["state"] == "withdrawn"
    assert not any(traces(*theirs))
    assert set(dr.export_trials(study)["participant"]) == {stayer.id}
    assert host.visitor(id="next").consent()["state"] == "session"
    assert dr.export_participants(study)["slot"].tolist() == [0, 1, 0]


def test_no_answer_key_is_sent_and_a_bot_is_flagged_but_not_rejected(host, study, stimuli):
    visitor = host.start().visitor()
    seen = visitor.call("GET", "study").text + json.dumps([visitor.enter(), visitor.consent()])
    images = [visitor.call("GET", f"trials/{number}/images/0") for number in range(1, 11)]
    seen += "".join(str(image.headers) for image in images)
    for secret in (
        "target_",
        "catch",
        "machine_label",
        ".png",
        *dr.open_set(stimuli).manifest["id"],
    ):
        assert secret not in seen
    assert host.finish(visitor)["code"]
    visitor.call("PUT", "events/trap", {"type": "signal", "signal": "hidden_control"})
    person = dr.export_participants(study).iloc[0]
    assert "used a hidden control" in person["flags"]
    assert person["usable"]
    assert set(dr.export_trials(study)["flags"]) == {person["flags"]}


def test_trials_can_be_appended_to_a_finished_list_with_images_made_later(host, study):
    visitor = host.start(recruit={"participants": 1}).visitor()
    host.finish(visitor)
    (study / "later.png").write_bytes(b"made for round two")
    item = {"id": "later", "file": "later.png", "sha256": sha256_of(study / "later.png")}
    host.do(lambda db: db.execute(sql.insert(items), item))
    first = host.do(participants.read, visitor.id).trials[0]
    later = replace(first, number=11, stimulus="later", views=("later",), catch=False)
    host.do(participants.append_trials, visitor.id, [later])
    returning = host.start().visitor(resume=host.keys.resume(visitor.id))
    state = returning.enter()
    assert ([trial["number"] for trial in state["remaining"]], state["end"]) == ([11], None)
    assert host.visitor().consent()["state"] == "full"
    assert returning.call("GET", "trials/11/images/0").content == b"made for round two"
    returning.answer(11)
    assert returning.session()["end"]["code"]
    assert dr.export_trials(study)["image_file"].iloc[-1] == str(study / "later.png")
