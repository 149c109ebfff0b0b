"""Entering from Prolific and returning to it. No address of the real service is opened."""

import duckrabbit as dr

CODES = {name: name.upper() for name in ("completed", "declined", "device", "withdrawn", "full")}


PROLIFIC = {"source": "prolific", "codes": CODES}


def test_prolific_gets_a_code_for_each_way_of_leaving(host, prolific):
    host.start(recruit=PROLIFIC | {"participants": 1})
    first, leaver, finisher, late = (host.visitor(**prolific.send_someone()) for _ in range(4))
    assert first.enter()["state"] == "consent"
    ends = [first.leave("declined"), first.leave("device")]
    assert first.link["PROLIFIC_PID"] not in host.dump()
    leaver.consent()
    ends += [leaver.withdraw(), host.finish(finisher), late.consent()]
    codes = ["DECLINED", "DEVICE", "WITHDRAWN", "COMPLETED", "FULL"]
    assert [end["code"] for end in ends] == codes
    assert [end["redirect"] for end in ends] == [
        f"https://app.prolific.com/submissions/complete?cc={code}" for code in codes
    ]


def test_somebody_excluded_is_told_nothing_else_unless_the_study_has_a_code_for_it(host, prolific):
    host.start(recruit=PROLIFIC)
    assert (
        host.finish(host.visitor(**prolific.send_someone()), attentive=False)["code"] == "COMPLETED"
    )
    host.start(recruit={"codes": {"excluded": "OTHER"}})
    assert host.finish(host.visitor(**prolific.send_someone()), attentive=False)["code"] == "OTHER"


def test_a_prolific_link_resumes_anywhere_but_the_id_alone_does_not(host, prolific):
    link = prolific.send_someone()
    laptop = host.start(recruit=PROLIFIC).visitor(**link)
    laptop.consent()
    laptop.answer(1)
    assert host.visitor(**link).enter() == laptop.session()
    assert host.visitor(**link | {"SESSION_ID": "guess"}).enter()["state"] == "taken"
    unfilled = {name: "{{%" + name + "%}}" for name in link}
    for bad in ({}, unfilled, {"simulated": "1"}):
        assert host.visitor(**bad).consent()["state"] == "bad_link"
    assert host.visitor(simulated="1", preview=host.keys.preview).consent()["slot"] == 0


def test_one_browser_never_answers_in_the_name_of_the_person_before(host, prolific):
    browser = host.start(recruit=PROLIFIC).visitor(**prolific.send_someone())
    other = host.visitor(**prolific.send_someone()).consent()
    browser.consent()
    for browser.link in (
        prolific.send_someone(),
        {"preview": host.keys.preview},
        {"resume": other["resume"]},
    ):
        assert browser.enter()["state"] == browser.consent()["state"] == "new_token"


def test_a_place_that_prolific_reopens_is_given_before_the_lease_runs_out(host, study, prolific):
    host.start(recruit=PROLIFIC | {"participants": 2})
    busy, returned, newcomer = (host.visitor(**prolific.send_someone()) for _ in range(3))
    busy.consent(), returned.consent(), busy.answer(1)
    assert newcomer.consent()["state"] == "session"
    persons = dr.export_participants(study)[["slot", "status"]].to_numpy().tolist()
    assert persons == [[0, "active"], [1, "dropped out"], [1, "active"]]
