"""Bad requests, limits, and the walls between participants."""

import pytest
from visitors import EVENT

import duckrabbit as dr
from duckrabbit.collect.db import participants
from duckrabbit.collect.server import rate_limit, responses


def test_bad_requests_are_refused_and_store_nothing(host, study, either_database):
    visitor = host.start().visitor()
    assert visitor.answer(1).status_code == 401
    for method, path in (("GET", "trials/1/images/0"), ("GET", "session"), ("DELETE", "session")):
        assert visitor.call(method, path).status_code == 401
    assert host.client.put("/api/session").status_code == 401
    visitor.consent()
    before = host.dump()
    assert visitor.answer(11).status_code == 404
    assert visitor.call("GET", "trials/1/images/1").status_code == 404
    assert visitor.answer(1, input="x" * 9000).status_code == 413
    for refused in (
        visitor.answer(10**30),
        visitor.answer("²"),
        visitor.answer(1, choices=[10]),
        visitor.answer(1, rt_ms=-1),
        visitor.answer(1, rt_ms=float("nan")),
        visitor.answer(1, participant="another"),
        visitor.call("GET", "trials/1/images/-1"),
        visitor.call("PUT", "trials/1/answer", b"\xff{"),
        visitor.call("PUT", "trials/1/answer", b"[" * 8000),
        visitor.call("PUT", "events/a%00b", EVENT),
        visitor.call("PUT", "events/key", {"type": "unknown"}),
        visitor.call("PUT", "entry", {"link": {"id": 5}}),
        visitor.call("PUT", "entry", {"link": {"id": "\ud800"}}),
        visitor.call("PUT", "exit", {"reason": "completed"}),
    ):
        assert refused.status_code == 422
    for link in ({"resume": "\0.é"}, {"preview": "é"}, {"resume": ""}):
        assert host.visitor(**link).consent()["state"] == "bad_link"
    assert host.dump() == before


def test_a_body_of_unknown_length_is_refused(host):
    assert host.start().client.put("/api/entry", content=iter([b"{}"])).status_code == 411


def test_nobody_can_reach_another_participants_data(host, study):
    host.start(recruit={"source": "panel"})
    owner, other = host.visitor(id="1001"), host.visitor(id="1002")
    key = owner.consent()["resume"]
    own_key = other.consent()["resume"]
    owner.answer(1, 7)
    guesses = [
        {"id": "1001"},
        {"resume": owner.id},
        {"resume": f"{owner.id}.{own_key.split('.')[1]}"},
    ]
    for link in guesses:
        guesser = host.visitor(**link)
        assert {guesser.enter()["state"], guesser.consent()["state"]} <= {"taken", "bad_link"}
        assert guesser.answer(2).status_code == guesser.call("DELETE", "session").status_code == 401
    other.answer(1, 2)
    other.withdraw()
    assert dr.export_trials(study)[["participant", "response"]].to_numpy().tolist() == [
        [owner.id, "7"]
    ]
    assert host.visitor(resume=key).enter() == owner.session()
    assert owner.token not in host.dump()


def test_arriving_first_with_somebodys_id_gives_no_hold_on_their_session(host):
    host.start(recruit={"source": "panel"})
    early, owner = host.visitor(id="1001"), host.visitor(id="1001")
    early.enter()
    owner.consent()
    assert early.enter()["state"] == early.consent()["state"] == "taken"
    assert early.call("GET", "session").status_code == 401


@pytest.mark.parametrize(
    "path",
    [
        "study.yaml",
        "study.sqlite",
        "static/%2e%2e/schema.py",
        "static/..%2fkeys.py",
        "docs",
        "openapi.json",
    ],
)
def test_only_the_pages_own_files_are_served(host, path):
    assert host.start().client.get(f"/{path}").status_code == 404
    assert "default-src 'self'" in host.client.get("/").headers["content-security-policy"]


def test_each_image_is_the_file_that_was_dealt_unless_it_has_changed(host, stimuli):
    visitor = host.start().visitor()
    visitor.consent()
    for trial in host.do(participants.read, visitor.id).trials:
        served = visitor.call("GET", f"trials/{trial.number}/images/0").content
        assert served == host.study.items[trial.stimulus].path.read_bytes()
    for image in (stimuli / "images").iterdir():
        image.write_bytes(b"other")
    statuses = [visitor.call("GET", f"trials/{n}/images/0").status_code for n in range(1, 11)]
    assert sorted(statuses) == [200] * 4 + [503] * 6


def test_events_are_stored_once_and_are_bounded(host, monkeypatch, either_database):
    monkeypatch.setattr(responses, "MOST_EVENTS", 3)
    visitor = host.start().visitor()
    visitor.consent()
    replies = [
        visitor.call("PUT", f"events/{key}", EVENT | {"trial": number}).json()["first"]
        for number, key in enumerate("zzbad")
    ]
    assert replies == [True, False, True, True, False]
    assert [event["trial"] for event in host.do(participants.read, visitor.id).events] == [0, 2, 3]


@pytest.fixture
def clock(monkeypatch):
    """The limits' clock, which stands still until a test moves it."""

    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(rate_limit, "time", clock := Clock())
    return clock


def test_one_flooding_participant_is_slowed_and_their_neighbour_is_not(host, clock):
    host.start(hosting={"requests_per_second": 1})
    flooder, neighbour = host.visitor(), host.visitor()
    flooder.consent(), neighbour.consent()
    replies = [flooder.answer(1) for _ in range(25)]
    assert [reply.status_code for reply in replies] == [200] * 19 + [429] * 6
    assert replies[-1].headers["Retry-After"] == "1"
    assert neighbour.answer(1).status_code == 200
    clock.now += 1
    assert flooder.answer(2).json() == {"first": True}


def test_strangers_at_an_address_cannot_lock_out_its_participants(host, clock, monkeypatch):
    monkeypatch.setattr(rate_limit, "STRANGERS_AT_ONCE", 5)
    participant = host.start().visitor()
    participant.consent()
    assert [host.visitor().answer(1).status_code for _ in range(6)] == [401] * 4 + [429] * 2
    assert participant.answer(1).status_code == host.client.get("/").status_code == 200


def test_a_class_behind_one_address_gets_in_up_to_the_stated_limit(host, clock):
    host.start(hosting={"arrivals_per_address": 40})
    statuses = [host.visitor().call("PUT", "session").status_code for _ in range(41)]
    assert statuses == [200] * 40 + [429]
    clock.now += 91
    assert host.visitor().consent()["state"] == "session"
