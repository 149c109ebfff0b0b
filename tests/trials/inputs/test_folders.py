from helpers import answers
from trial_files import save_csv

import duckrabbit as dr


def test_tables_that_are_skipped_are_named_in_a_note(tmp_path):
    save_csv(answers({"1": "a"}), tmp_path / "a.csv")
    save_csv(answers({"2": "a"}), tmp_path / "later/b.csv")
    (tmp_path / "c.xls").write_bytes(b"old")
    (note,) = dr.read_trials(tmp_path).attrs["notes"]
    assert ("b.csv" in note, "c.xls" in note) == (True, True)
