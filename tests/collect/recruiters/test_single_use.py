"""Issuing single-use links, and entering by them."""

import pandas as pd
from visitors import configure

import duckrabbit as dr

ADDRESS = "https://study.example/"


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
    named = dr.export_participants(study, recruiter_ids=True)
    assert named["recruiter_id"].tolist() == links["recruiter_id"].tolist()
