"""The routes refuse bad requests, and serve only what they should."""

import pytest
from visitors import EVENT

from duckrabbit.collect.db import participants
from duckrabbit.collect.server import responses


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


def test_each_image_is_the_file_of_its_trial_unless_it_has_changed(host, stimuli):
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
