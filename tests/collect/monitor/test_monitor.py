"""The monitor needs its token, and shows the study's true counts."""

import io
import re

import pandas as pd
import pytest
from visitors import TWO_CELLS

import duckrabbit as dr


def cells_of(page):
    """Return the text of each row in the monitor's table of cells."""
    table = re.search(r'<table id="cells">.*?</table>', page, re.S)[0]
    rows = re.findall(r'<th scope="row">(.*?)</tr>', table, re.S)
    return [" ".join(re.sub("<.*?>", " ", row).split()) for row in rows]


def test_nothing_is_shown_without_the_token(host):
    visitor = host.start(title="A telling title").visitor()
    visitor.consent()
    wrong = (visitor.token, host.keys.preview, "")
    for path in (
        "/monitor",
        "/monitor/trials.csv",
        *(f"/monitor?token={token}" for token in wrong),
    ):
        reply = host.client.get(path, headers={"Authorization": f"Bearer {visitor.token}"})
        assert reply.status_code == 401
        assert not re.search(f"telling|{visitor.id}|{host.keys.preview}", reply.text)
    assert "A telling title" in host.client.get(f"/monitor?token={host.keys.monitor}").text
    assert host.client.get("/monitor").status_code == 200
    assert host.client.get("/monitor/study.sqlite").status_code == 404


def test_a_token_from_the_environment_replaces_the_first_one(host, monkeypatch):
    first = host.start().keys.monitor
    monkeypatch.setenv("DUCKRABBIT_MONITOR_TOKEN", "short")
    with pytest.raises(dr.UserError, match="16 characters"):
        host.start()
    monkeypatch.setenv("DUCKRABBIT_MONITOR_TOKEN", "a token of my own choosing")
    host.start()
    for token, status in ((first, 401), ("a token of my own choosing", 200)):
        assert host.client.get("/monitor", params={"token": token}).status_code == status


def test_it_shows_cells_attrition_and_flags_and_gives_downloads(host, study, either_database):
    host.start(
        title="<b>Bold</b>", factors=TWO_CELLS, recruit={"source": "panel", "participants": 10}
    )
    bot, dropout, careless, active = (host.visitor(id=f"account-{n}") for n in range(4))
    for visitor in (bot, dropout, careless, active):
        visitor.consent()
    bot.call("PUT", "events/e", {"type": "signal", "signal": "hidden_control"})
    host.finish(bot), host.lapse(dropout), host.finish(careless, attentive=False)
    host.finish(host.visitor(preview=host.keys.preview))
    page = host.client.get(f"/monitor?token={host.keys.monitor}").text
    assert cells_of(page) == [
        "a 1 / 5 0 1 0 0 0%",
        "b 0 / 5 1 0 1 0 100%",
        "All 1 / 10 1 1 1 0 33%",
    ]
    assert re.search(f'id="flags".*{bot.id}.*hidden control.*id="latest"', page, re.S)
    assert "Not counted: 1 preview run." in page
    assert "&lt;b&gt;Bold" in page
    download = host.client.get("/monitor/trials.csv").text
    assert (
        pd.read_csv(io.StringIO(download), dtype=str)["response"].tolist()
        == dr.export_trials(study)["response"].tolist()
    )
    assert "account-" not in page + download
    assert not list(study.glob(".download*"))


def test_a_rehearsal_is_marked_as_one(host):
    host.finish(host.start().visitor(simulated="1"))
    page = host.client.get(f"/monitor?token={host.keys.monitor}").text
    assert "simulated observers" in page
    host.visitor().consent()
    assert cells_of(host.client.get("/monitor").text) == ["all 0 1 0 0 0 –"]
