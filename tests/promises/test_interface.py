"""A program written against a release keeps working."""

import pytest
import yaml
from promises.interface import breaks, current, entry, recorded
from visitors import EVENT, Host

import duckrabbit as dr

RUN = {"run": entry(["a", "b", "c"], needs=["a"], in_order=["a", "b"])}
SESSION = {"state", "participant", "total", "remaining", "preview", "resume", "answered", "end"}


def test_nothing_that_was_released_is_gone_or_needs_more():
    assert list(breaks(recorded(), current())) == []


def test_whatever_is_new_is_recorded():
    assert current() == recorded(), (
        "If it is meant to be public: python tests/promises/interface.py"
    )


@pytest.mark.parametrize(
    ("now", "found"),
    [
        ({"run": entry("abcd", "", "abd"), "more": {}}, []),
        ({}, ["run is gone"]),
        ({"run": entry("ab", "a", "ab")}, ["run lost c"]),
        ({"run": entry("abc", "ac", "ab")}, ["run now needs c"]),
        ({"run": entry("abc", "a", "ba")}, ["run has another order"]),
    ],
)
def test_a_break_is_told_from_an_addition(now, found):
    assert list(breaks(RUN, now)) == found


def test_every_released_route_answers_as_it_did(study):
    host = Host(study)
    with host.start().stack:
        visitor = host.visitor()
        about = visitor.call("GET", "study").json()
        assert {"id", "title", "consent", "instructions", "words", "screen", "parts"} <= set(about)
        assert visitor.enter()["state"] == "consent"
        assert host.visitor().leave("declined")["state"] == "declined"
        session = visitor.consent()
        assert set(session) >= SESSION
        assert {"number", "kind", "part", "images", "buttons"} <= set(session["remaining"][0])
        assert visitor.call("GET", "trials/1/images/0").headers["content-type"] == "image/png"
        body = {"choices": [0], "rt_ms": 900, "input": "mouse", "drawn_px": 224, "pixel_ratio": 1}
        assert visitor.call("PUT", "trials/1/answer", body).json() == {"first": True}
        assert visitor.call("PUT", "events/one", EVENT).json() == {"first": True}
        assert host.finish(visitor)["code"]
        monitor = {"Authorization": f"Bearer {host.keys.monitor}"}
        for page in ("/", "/monitor"):
            assert "<html" in host.client.get(page, headers=monitor).text
        for name in ("trials", "trials-and-models", "participants"):
            assert visitor.id in host.client.get(f"/monitor/{name}.csv", headers=monitor).text
        assert visitor.withdraw()["state"] == "withdrawn"


def test_arguments_and_results_may_be_used_in_the_ways_that_worked(study, tmp_path):
    analysis = dr.analyze(dr.simulate(study, 2, observers="guess").drop(columns="image_file"))
    report = dr.write_report(analysis, tmp_path / "report", stimuli=tmp_path.glob("set"))
    assert "data:image/png" in report.read_text(encoding="utf-8")
    figures = dr.TrainingResult({"accuracy": 0.5}, tmp_path)
    assert yaml.safe_dump(figures) == yaml.dump(figures) == "accuracy: 0.5\n"
