import pytest
from trial_files import read_text_as_trials, rows_of

import duckrabbit as dr


def test_psychopy_times_are_seconds_and_none_is_a_missed_trial(tmp_path):
    text = (
        "picture,level,trials.thisN,start.keys,key.keys,key.rt,participant,\n"
        ",,,space,,,01,\n"
        "img/a.png,low,0,,['left'],[0.512],01,\n"
        "img/b.png,high,1,,None,,01,\n"
    )
    table = read_text_as_trials(tmp_path, text, keep=["level"])
    assert rows_of(table, "rt_ms", "level") == [
        ["01", "img/a.png", "left", 512, "low"],
        ["01", "img/b.png", "", -1, "high"],
    ]
    with pytest.raises(dr.UserError, match=r"row 3, column key\.keys.*several responses"):
        read_text_as_trials(tmp_path, text.replace("['left']", "\"['left', 'up']\""))
    with pytest.raises(dr.UserError, match=r'"response": "NAME".*start\.keys, key\.keys'):
        read_text_as_trials(tmp_path, text.replace("0,,", "0,y,"))


def test_a_practice_loop_is_not_read_as_missed_trials(tmp_path):
    text = "image,warm.thisN,main.thisN,try.keys,key.keys\na.png,0,,f,\nb.png,,0,,j\nc.png,,1,,\n"
    table = read_text_as_trials(tmp_path, text, columns={"response": "key.keys"})
    assert rows_of(table) == [["t", "b.png", "j"], ["t", "c.png", ""]]


def test_an_aborted_session_is_named_and_the_others_are_read(tmp_path):
    (tmp_path / "empty.csv").write_bytes(b"")
    (tmp_path / "quit.csv").write_text("consent.keys,participant,psychopyVersion\ny,2,2024\n")
    read_text_as_trials(
        tmp_path, "picture,key.keys,participant,psychopyVersion\na.png,left,1,2024\n"
    )
    table = dr.read_trials(tmp_path)
    assert rows_of(table) == [["1", "a.png", "left"]]
    assert all(name in table.attrs["notes"][-1] for name in ("empty.csv", "quit.csv"))
    with pytest.raises(dr.UserError, match="which column holds the stimulus"):
        dr.read_trials(tmp_path / "quit.csv")
