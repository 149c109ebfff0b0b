import pandas as pd

import duckrabbit as dr


def test_image_files_move_with_the_table(tmp_path):
    row = {"participant": "p", "stimulus": "s", "response": "1"}
    table = pd.DataFrame([row | {"image_file": str(tmp_path / "old/set/s.png")}])
    dr.write_trials(table, tmp_path / "old/data/t.csv")
    assert str(tmp_path) not in (tmp_path / "old/data/t.csv").read_text()
    (tmp_path / "old").rename(tmp_path / "new")
    found = dr.read_trials(tmp_path / "new/data")["image_file"][0]
    assert (tmp_path / found).resolve() == tmp_path / "new/set/s.png"
