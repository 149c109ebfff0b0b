"""Whatever a table holds, and however it is saved, reading gives the same answers back."""

import csv
import json
import unicodedata
from functools import partial

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import duckrabbit as dr

AWKWARD = ["007", "NA", "null", "1e3", "=1+1", "-x", "@a", "'=a", 'a"b', "a,b;c", "a\nb", "猫", "é"]
WORDS = st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=8)
# Reading trims spaces and composes accents, on purpose.
IDS = st.sampled_from(AWKWARD) | WORDS.map(partial(unicodedata.normalize, "NFC"))
LABELS = ["cat", "=dog", "tiger, cat", 'a "b"', "7", "-1", "None of these", "süß"]
COLUMNS = ["participant", "stimulus", "response", "rt_ms"]


def tables(ids):
    times = st.integers(20_000, 900_000).map(lambda hundredths: hundredths / 100)
    row = st.tuples(ids, ids, st.sampled_from([*LABELS, ""]), times)
    rows = st.lists(row, min_size=1, max_size=12, unique_by=lambda row: row[:2])
    return rows.map(lambda rows: pd.DataFrame(rows, columns=COLUMNS))


def rows_of(table):
    return table[COLUMNS].to_numpy().tolist()


@given(tables(IDS))
def test_what_is_written_is_read(tmp_path, table):
    dr.write_trials(table, tmp_path / "trials.csv", overwrite=True)
    assert rows_of(dr.read_trials(tmp_path / "trials.csv")) == rows_of(table)


@given(tables(IDS))
@settings(max_examples=15)
def test_a_dataframe_reads_as_its_csv_does(tmp_path, table):
    table.to_csv(tmp_path / "trials.csv", index=False)
    pd.testing.assert_frame_equal(dr.read_trials(table), dr.read_trials(tmp_path / "trials.csv"))


@given(tables(IDS))
def test_no_written_cell_is_a_formula(tmp_path, table):
    dr.write_trials(table, tmp_path / "trials.csv", overwrite=True)
    with (tmp_path / "trials.csv").open(encoding="utf-8", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]


@given(
    tables(st.sampled_from(["007", "7", "NA", "a,b;c", 'a"b', "é", "p 1"])),
    st.fixed_dictionaries(
        {
            "sep": st.sampled_from(",;\t|"),
            "decimal": st.sampled_from(".,"),
            "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
            "lineterminator": st.sampled_from(["\n", "\r\n"]),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        }
    ),
    st.permutations(COLUMNS),
    st.sampled_from([str, str.upper, str.title]),
)
def test_the_way_of_saving_changes_nothing(tmp_path, table, dialect, order, case):
    table[order].rename(columns=case).to_csv(tmp_path / "trials.csv", index=False, **dialect)
    assert rows_of(dr.read_trials(tmp_path / "trials.csv")) == rows_of(table)


@settings(max_examples=15)
@given(tables(st.sampled_from(["p1", "007", "é", "NA"])), st.randoms(use_true_random=False))
def test_agreement_is_the_mean_of_each_persons_share_in_any_order(table, random):
    shares = [sum(own["response"] == "cat") / len(own) for _, own in table.groupby("participant")]
    table = table.assign(machine_label="cat", options=json.dumps(LABELS))
    block = dr.analyze(table.iloc[random.sample(range(len(table)), len(table))]).results
    assert block["conditions"]["all"]["agreement"]["mean"] == pytest.approx(
        sum(shares) / len(shares)
    )
