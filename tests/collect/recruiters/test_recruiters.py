"""Entering from each source, and leaving for it. No address of a real service is ever opened."""

import jwt
import pandas as pd
import pytest
from visitors import configure

import duckrabbit as dr
from duckrabbit.collect import manage
from duckrabbit.collect.recruiters import prolific_signature

ADDRESS = "https://study.example/"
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
    persons = manage.export_participants(study)[["slot", "status"]].to_numpy().tolist()
    assert persons == [[0, "active"], [1, "dropped out"], [1, "active"]]


@pytest.fixture
def signing(host):
    settings = PROLIFIC | {"prolific": {"signed_entry": True}}
    return host.start(recruit=settings, hosting={"public_url": ADDRESS})


def test_a_signature_is_checked_once_and_may_then_expire(signing, prolific):
    link = prolific.send_someone()
    visitor = signing.visitor(**prolific.signed(link, ADDRESS))
    assert visitor.enter()["state"] == "consent"
    visitor.link = prolific.signed(link, ADDRESS, age=600)
    assert visitor.consent()["state"] == visitor.enter()["state"] == "session"
    assert signing.visitor(**visitor.link).enter()["state"] == "bad_link"
    assert signing.visitor(**prolific.signed(link, ADDRESS)).enter()["participant"] == visitor.id
    assert prolific.calls == [("GET", "/.well-known/study/jwks.json")]


def test_a_link_that_prolific_did_not_sign_for_this_person_and_study_is_refused(signing, prolific):
    link = prolific.send_someone()
    claims = jwt.decode(
        prolific.signed(link, ADDRESS)["prolific_token"], options={"verify_signature": False}
    )
    for bad in (
        link,
        link | {"prolific_token": "not.a.token"},
        link | {"prolific_token": jwt.encode(claims, None, "none", {"kid": "first"})},
        link | {"prolific_token": jwt.encode(claims, "s" * 32, "HS256", {"kid": "first"})},
        prolific.signed(link, ADDRESS, age=200),
        prolific.signed(link, ADDRESS, key="another", kid="first"),
        prolific.signed(link, ADDRESS, sub="another"),
        prolific.signed(link, "https://study.example.elsewhere.example/"),
        prolific.signed(link, ADDRESS) | {"PROLIFIC_PID": "another"},
    ):
        assert signing.visitor(**bad).consent()["state"] == "bad_link"


def test_entry_waits_while_the_keys_cannot_be_had_and_follows_a_new_key(
    signing, prolific, monkeypatch
):
    monkeypatch.setattr(prolific_signature, "ASK_AGAIN_S", 0)
    visitor = signing.visitor(**prolific.signed(prolific.send_someone(), ADDRESS))
    prolific.faults = [500]
    assert visitor.call("PUT", "entry", {"link": visitor.link}).status_code == 503
    assert visitor.enter()["state"] == "consent"
    rotated = signing.visitor(**prolific.signed(prolific.send_someone(), ADDRESS, key="another"))
    assert rotated.enter()["state"] == "bad_link"
    prolific.key_names.append("another")
    assert rotated.enter()["state"] == "consent"


def test_sonas_credit_token_is_sent_only_at_the_end(host, study, monkeypatch):
    configure(
        study,
        recruit={"source": "sona", "sona": {"url": "https://school.example", "experiment_id": 12}},
    )
    monkeypatch.delenv("SONA_CREDIT_TOKEN", raising=False)
    with pytest.raises(dr.UserError, match="SONA_CREDIT_TOKEN"):
        dr.serve(study, port=0)
    monkeypatch.setenv("SONA_CREDIT_TOKEN", "t0ken")
    student, leaver = host.start().visitor(survey_code="4711"), host.visitor(survey_code="4712")
    early = [student.call("GET", "study").text, student.enter(), student.leave("declined")]
    early += [student.consent(), leaver.consent(), leaver.withdraw(), host.dump()]
    early += [host.finish(host.visitor(preview=host.keys.preview))]
    assert "t0ken" not in repr(early)
    assert host.finish(student)["redirect"] == (
        "https://school.example/webstudy_credit.aspx?experiment_id=12&credit_token=t0ken&survey_code=4711"
    )
    assert host.visitor(survey_code="%SURVEY_CODE%").enter()["state"] == "bad_link"


def test_a_panel_gets_its_id_back_in_its_own_addresses(host):
    urls = {
        f"{end}_url": f"https://panel.example/{end}?r={{id}}&c={{code}}"
        for end in ("completion", "screened", "full")
    }
    panel = {"id_parameter": "rid", **urls}
    host.start(recruit={"source": "panel", "participants": 1, "codes": CODES, "panel": panel})
    assert host.visitor(rid="no").leave("declined")["redirect"].endswith("screened?r=no&c=DECLINED")
    assert host.finish(host.visitor(RID="a+b/c="))["redirect"].endswith(
        "completion?r=a%2Bb%2Fc%3D&c=COMPLETED"
    )
    assert host.visitor(rid="late").consent()["redirect"].endswith("full?r=late&c=FULL")
    assert host.visitor(rid="a+b/c=").enter()["state"] == "taken"
    assert (
        host.start(recruit={"resume_by_id": True}).visitor(rid="a+b/c=").enter()["state"]
        == "session"
    )


def test_a_single_use_link_is_one_participant(host, study, run, tmp_path):
    assert "Set it to single-use" in run("links", study, "--count", 2, "--out", "links.csv").output
    configure(study, recruit={"source": "single-use"}, hosting={"public_url": ADDRESS})
    assert run("links", study, "--count", 2, "--out", "links.csv").exit_code == 0
    links = pd.read_csv(tmp_path / "links.csv", dtype=str)
    keys = [link.removeprefix(f"{ADDRESS}?key=") for link in links["link"]]
    host.start()
    ids = [host.visitor(key=key).consent()["participant"] for key in (*keys, *keys)]
    assert ids[:2] == ids[2:]
    assert (
        host.visitor(key="invented").consent()["state"]
        == host.visitor().consent()["state"]
        == "bad_link"
    )
    named = manage.export_participants(study, recruiter_ids=True)
    assert named["recruiter_id"].tolist() == links["recruiter_id"].tolist()


def test_a_preview_shows_the_list_of_any_slot(host, study):
    host.start(task={"positions": "per_participant"})
    real = [host.visitor().consent()["remaining"] for _ in range(2)]
    preview = host.visitor(preview=host.keys.preview, slot="1")
    assert preview.consent()["remaining"] == real[1] != real[0]
    preview.link["slot"] = "0"
    assert preview.enter()["state"] == "new_token"


def test_a_researcher_can_delete_by_either_id(host, study, run):
    host.start(recruit={"source": "panel"})
    visitors = [host.visitor(id=name) for name in ("ann", "bo", "cy")]
    for visitor in visitors:
        host.finish(visitor)
    assert run("withdraw", study, "ann").exit_code == 2
    assert "Nobody has the id 'nobody'" in run("withdraw", study, "ann", "nobody", "--yes").output
    assert dr.export_trials(study)["participant"].nunique() == 3
    assert run("withdraw", study, "ann", visitors[1].id, "--yes").exit_code == 0
    assert set(dr.export_trials(study)["participant"]) == {visitors[2].id}
    assert run("status", study).output.split()[-8:] == ["all", "–", "1", "0", "0", "0", "2", "67%"]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (
            {"recruit": {"source": "prolific", "codes": {"completed": None}}},
            "needs codes.completed",
        ),
        ({"recruit": {"codes": {"completed": "A", "declined": "A"}}}, "as 'declined' too"),
        ({"recruit": {"source": "sona"}}, "needs sona.url"),
        ({"recruit": {"panel": {"completion_url": "javascript:alert(1)"}}}, "whole address"),
        ({"recruit": {"prolific": {"reward": 1.234}}}, "reward"),
        ({"recruit": PROLIFIC | {"prolific": {"signed_entry": True}}}, "needs hosting.public_url"),
        ({"hosting": {"database": "mysql://localhost/study"}}, "postgresql://"),
    ],
)
def test_settings_that_would_strand_participants_are_refused(study, sections, message):
    configure(study, **sections)
    with pytest.raises(dr.UserError, match=message):
        dr.serve(study, port=0)
