import pandas as pd
import pytest
from helpers import answers
from trial_files import HEADER, save_csv

import duckrabbit as dr


def test_files_of_many_people_are_studies_unless_pooled_or_in_one_folder(tmp_path):
    first = save_csv(answers({"1": "a", "2": "a"}), tmp_path / "d/exp1.csv")
    second = save_csv(answers({"3": "b", "4": "b"}), tmp_path / "d/exp5.csv")
    model = save_csv(answers({"net": "a"}, kind="model"), tmp_path / "d/net.csv")

    def agreement(*paths, **reading):
        results = dr.analyze(
            dr.read_trials(*paths, reading=dr.Reading(**reading)), machine="net"
        ).results
        return {
            name: (b["n_participants"], b["agreement"]["mean"])
            for name, b in results["conditions"].items()
        }

    apart = {"exp1": (2, 1), "exp5": (2, 0)}
    assert agreement(first, second, model, first) == apart
    assert agreement(first, second, model, pool=True) == agreement(tmp_path) == {"all": (4, 0.5)}
    save_csv(answers({"1": "b", "2": "b"}), second)
    assert agreement(tmp_path / "d") == apart
    with pytest.raises(dr.UserError, match="'1' is in both"):
        agreement(tmp_path / "d", pool=True)
    assert agreement(tmp_path / "d", pool=True, same_participants=True) == {"all": (2, 0.5)}


def test_ids_that_come_back_are_merged_only_across_rounds_and_never_silently(tmp_path):
    for column, studies in (("session", {"a", "b"}), ("round", {""})):
        files = [
            save_csv(answers({"1": "a", "2": "b"}, **{column: n}), tmp_path / f"{n}.csv")
            for n in "ab"
        ]
        table = dr.read_trials(*files)
        assert set(table["study"]) == studies
        assert ("taken as one person" in table.attrs["notes"][0]) == (column == "round")
    both = pd.concat([answers({"1": "a"}, study=name) for name in "xy"])
    with pytest.raises(dr.UserError, match=r"pool=True\)` would join"):
        dr.read_trials(save_csv(both, tmp_path / "c.csv"), reading=dr.Reading(pool=True))


def test_one_id_in_two_files_is_not_merged(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"{HEADER}kind\np1,{name},1,human\n")
    with pytest.raises(dr.UserError, match="'p1' is in both"):
        dr.read_trials(tmp_path)
