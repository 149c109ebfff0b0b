import pytest
from trial_files import read_text_as_trials, rows_of


@pytest.mark.parametrize(
    ("kind", "limit", "answer"),
    [
        ("Zone Type", "timelimit_screen", "response_button_text"),
        ("Response Type", "timedOut", "response"),
    ],
)
def test_gorilla_misses_a_trial_only_where_no_screen_got_a_response(tmp_path, kind, limit, answer):
    table = read_text_as_trials(
        tmp_path,
        f"Event Index,Participant Private ID,Trial Number,{kind},Reaction Time,Response,pic\n"
        "1,90,BEGIN TASK,,,,\n"
        f"2,90,1,{limit},500,,a.png\n3,90,1,{answer},812.5,cat,a.png\n"
        f"4,90,2,{limit},500,,b.png\n5,90,2,{limit},3000,,b.png\n"
        "END OF FILE\n",
    )
    assert rows_of(table, "rt_ms") == [["90", "a.png", "cat", 812.5], ["90", "b.png", "", -1]]
