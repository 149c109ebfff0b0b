"""Listing bonuses, against the mock of Prolific."""

from decimal import Decimal

import pandas as pd
import pytest

import duckrabbit as dr
from duckrabbit.collect.prolific.bonuses import prolific_bonuses


def test_bonuses_are_listed_in_whole_units_and_never_twice(command, crowd, prolific, tmp_path):
    good, *others = crowd.ids("good", "careless", "regretful", "slow")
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


def test_amounts_may_be_a_dict_a_series_or_a_table_and_a_dry_run_records_nothing(
    crowd, study, tmp_path
):
    [good, slow], out = crowd.ids("good", "slow"), tmp_path / "list.txt"
    by_id = {crowd["good"].id: 3 * 0.05, slow: Decimal("2")}
    table = pd.DataFrame({"participant": list(by_id), "amount": [3 * 0.05, 2]})
    for amounts in (by_id, pd.Series(by_id), table):
        owed = prolific_bonuses(study, out, amounts=amounts, dry_run=True)
        assert owed[["prolific_id", "owed"]].to_numpy().tolist() == [[good, 0.15], [slow, 2.0]]
    assert not out.exists()
    prolific_bonuses(study, out, amounts=table, dry_run=False)
    assert out.read_text() == f"{good},0.15\n{slow},2.00\n"
    rest = prolific_bonuses(study, amounts={good: 1, slow: 1}, dry_run=True)
    assert rest[["prolific_id", "amount", "owed"]].to_numpy().tolist() == [[good, 1.0, 0.85]]


def test_a_doubtful_request_from_python_is_refused(crowd, study):
    [good] = crowd.ids("good")
    for arguments, message in (
        ({}, "either `amount=`"),
        ({"amount": 1, "amounts": {good: 1}}, "either `amount=`"),
        ({"amount": 1, "dry_run": False}, "`out=`"),
        ({"amount": 1, "dry_run": None}, "`dry_run=`"),
        ({"amount": 1, "out": study / "study.yaml"}, "already exists"),
        ({"amounts": 0.5}, "use `amount=`"),
        ({"amounts": pd.DataFrame({"participant": [good]})}, "columns participant and amount"),
        ({"amounts": {"nobody": 1}}, "'nobody' has no submission"),
        ({"amounts": {good: 1 / 3}}, "at most two decimals"),
        ({"amounts": {good: float("nan")}}, "is 'nan'"),
    ):
        with pytest.raises(dr.UserError, match=message):
            prolific_bonuses(study, **{"dry_run": True} | arguments)


def test_the_command_lists_no_more_than_it_showed(command, crowd, host, tmp_path, monkeypatch):
    monkeypatch.setattr("typer.confirm", lambda *_, **__: bool(host.finish(crowd["partial"])))
    assert "Wrote 4 bonus(es), 2.00" in command("bonuses", "--amount", "0.5", "--out", "list.txt")
    assert crowd.ids("partial")[0] not in (tmp_path / "list.txt").read_text()
