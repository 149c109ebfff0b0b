"""What a pre-study's answers give to the next study."""

import pandas as pd
import pytest
from made_up import class_named, make_set
from visitors import Host

import duckrabbit as dr
from duckrabbit.design.authoring.prestudy import feed_study
from duckrabbit.design.study import open_study
from duckrabbit.design.trial_lists.sequence import plan_trials


def test_free_labels_come_before_the_automatic_foils(competitive):
    volcano = pd.read_csv(competitive / "foils.csv")["stimulus"][1]
    said = {
        "a": ["Candles", "volcano", "a geyser"],
        "b": ["wax light", "an old torch", "sunset"],
        "c": ["candle", "sunset", "Sunsets"],
        "cheat": ["bagel", "bagels", "pretzel"],
    }
    rows = [
        {"participant": who, "stimulus": volcano, "question": f"free_{n}", "response": text}
        | {"excluded": "too fast" if who == "cheat" else ""}
        for who, texts in said.items()
        for n, text in enumerate(texts, 1)
    ]
    fed = feed_study(pd.DataFrame(rows), competitive, overwrite=True)
    assert fed.participants == 3
    row = pd.read_csv(competitive / "foils.csv").iloc[1]
    assert row.filter(like="foil_").tolist() == ["candle", "torch", "lighter"]
    assert (row["source"], row["people_also_said"]) == ("2 of 3 from free labels", "sunset (2)")


def test_a_pre_studys_best_and_worst_become_the_two_groups(tmp_path, run):
    stimuli = make_set(
        tmp_path / "set", [class_named(name) for name in ("baseball", "volcano")] * 4
    )
    pre = dr.init_study("dujmovic-best-worst", tmp_path / "pre", stimuli=stimuli)
    main = dr.init_study("dujmovic-2", tmp_path / "main", stimuli=stimuli)
    assert "stand-ins" in run("check", main).stderr
    host = Host(pre).start()
    groups = [sorted(trial.options) for trial in plan_trials(host.study, 0)]
    # Two of three prefer each group's first id and reject its last; the third does the opposite.
    for slot, ends in enumerate([(0, -1), (-1, 0), (0, -1)]):
        visitor = host.visitor()
        visitor.consent()
        for trial in plan_trials(host.study, slot):
            choices = [trial.options.index(sorted(trial.options)[end]) for end in ends]
            visitor.answer(trial.number, choices=choices).raise_for_status()
    host.stop()

    assert run("feed", pre, main).exit_code == 0
    assert "stand-ins" not in run("check", main).stderr
    study = open_study(main)
    for slot, end in enumerate((0, -1)):
        assert {t.stimulus for t in plan_trials(study, slot)} == {group[end] for group in groups}
    assert set(pd.read_csv(main / "best.csv")["source"]) == {"2 of 3 votes"}
    assert "--overwrite" in run("feed", pre, main).stderr

    host = Host(main).start()
    host.visitor().consent()
    host.stop()
    assert "can no longer change" in run("feed", pre, main, "--overwrite").stderr


def test_simulated_free_labels_feed_a_rehearsal_and_other_trials_are_refused(competitive, run):
    assert run("init", "dujmovic-free-labels", "pre", "--stimuli", "set").exit_code == 0
    for study in ("pre", "study"):
        assert run("simulate", study, "--participants", 4, "--out", f"{study}.csv").exit_code == 0
    assert "simulated" in run("feed", "pre.csv", "study", "--overwrite").stderr
    assert run("check", "study").exit_code == 0
    assert "no usable answers" in run("feed", "study.csv", "study", "--overwrite").stderr


def test_a_dataframe_gives_what_its_file_gives_and_is_not_changed(competitive, run, tmp_path):
    pre = dr.init_study("dujmovic-free-labels", tmp_path / "pre", stimuli=tmp_path / "set")
    trials = dr.simulate(pre, 4, observers="guess")
    trials.index = [7] * len(trials)
    before = trials.copy()
    feed_study(trials, competitive, overwrite=True)
    from_memory = (competitive / "foils.csv").read_text()
    assert "from free labels" in from_memory
    assert trials.equals(before)
    dr.write_trials(trials, tmp_path / "pre.csv")
    assert run("feed", "pre.csv", competitive, "--overwrite").exit_code == 0
    assert (competitive / "foils.csv").read_text() == from_memory


@pytest.mark.parametrize(
    ("trials", "message"),
    [
        ("pre.csv", "must be a DataFrame"),
        (pd.DataFrame({"response": []}), "no column 'participant'"),
    ],
)
def test_what_is_no_trial_table_is_refused(competitive, trials, message):
    with pytest.raises(dr.UserError, match=message):
        feed_study(trials, competitive)
