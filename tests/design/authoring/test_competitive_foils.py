"""Proposing competitive foils, and reading the researcher's edited file."""

import pandas as pd
import pytest
from made_up import CRANES, class_named
from visitors import configure

import duckrabbit as dr
from duckrabbit.design.study import open_study
from duckrabbit.design.trial_lists.sequence import plan_trials


def foils_of(study):
    table = pd.read_csv(study / "foils.csv", index_col="machine_says")
    return {name: list(row) for name, row in table.filter(like="foil_").iterrows()}


def test_foils_look_alike_but_mean_something_else(competitive):
    assert foils_of(competitive) == {
        "baseball": ["volcano", "daisy", "bagel"],
        "volcano": ["lighter", "missile", "table lamp"],
    }


def test_the_edited_file_is_what_people_see_and_is_not_replaced_unasked(competitive, run):
    file = competitive / "foils.csv"
    edited = file.read_text().replace("missile", CRANES[0]).replace(",", ";").replace("; ", " ")
    file.write_text(edited, encoding="utf-8-sig")
    assert run("foils", competitive).exit_code == 2
    offered = [set(trial.names) for trial in plan_trials(open_study(competitive), 1)]
    assert {"volcano", "lighter", "crane", "table lamp"} in offered


def test_foils_are_read_by_their_numbers_wherever_their_columns_are(competitive):
    before = open_study(competitive).conditions[1].given_foils
    table = pd.read_csv(competitive / "foils.csv").iloc[:, ::-1].assign(foil_notes="looks fine")
    table.rename(columns={"foil_2": "Foil 2"}).to_csv(competitive / "foils.csv", index=False)
    assert open_study(competitive).conditions[1].given_foils == before


def test_the_file_still_serves_once_the_labels_are_translated(competitive):
    configure(competitive, names={"missile": "Rakete", class_named("volcano"): "Vulkan"})
    offered = [set(trial.names) for trial in plan_trials(open_study(competitive), 1)]
    assert {"Vulkan", "lighter", "Rakete", "table lamp"} in offered


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ("misile", "row 3: there is no label 'misile'. Did you mean 'missile'"),
        ("crane", "row 3: several labels are named 'crane'"),
        ("lighter", "row 3: a foil has the name of another"),
        ("Volcano", "row 3: a foil has the name of another, or of the machine's"),
        ("", r"needs 3 foil\(s\), but has 2"),
    ],
)
def test_a_mistake_in_the_foil_file_is_explained(competitive, new, message):
    file = competitive / "foils.csv"
    file.write_text(file.read_text().replace("missile", new))
    with pytest.raises(dr.UserError, match=message):
        open_study(competitive)
