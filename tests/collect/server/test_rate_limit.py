"""The limits on the size and the rate of requests."""

import pytest

from duckrabbit.collect.server import rate_limit


def test_a_body_of_unknown_length_is_refused(host):
    assert host.start().client.put("/api/entry", content=iter([b"{}"])).status_code == 411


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


def test_unknown_browsers_at_an_address_cannot_lock_out_its_participants(host, clock, monkeypatch):
    monkeypatch.setattr(rate_limit, "UNKNOWN_BURST", 5)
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
