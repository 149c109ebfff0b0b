"""Designs that cannot run are refused, with the cause."""

import pytest

import duckrabbit as dr


def two_levels(vary, **level):
    return {"vary": vary, "levels": {"a": {}, "b": level}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task": {"options": 13}}, r"needs 12 foil\(s\), but has 11"),
        ({"task": {"options": 49}}, "less than or equal to 48"),
        ({"task": {"foils": "all"}}, "task.options has no effect"),
        ({"task": {"foils": "list"}}, "there is no task.foil_list"),
        ({"task": {"foils": "list", "foil_list": ["bagell"]}}, "Did you mean 'bagel'"),
        ({"task": {"foils": "list", "foil_list": ["crane"]}}, "several labels are named 'crane'"),
        ({"task": {"foils": "competitive"}}, "Have the foils proposed with `duckrabbit foils"),
        ({"task": {"examples": 2}}, "holds 0 images of"),
        ({"task": {"show_names": False}}, "the buttons would be empty"),
        ({"task": {"views": 3}}, "is no view of an object"),
        ({"task": {"forbid_original": True}}, "has no true_label to forbid"),
        ({"task": {"question": "Is it {label}?"}}, "this kind of task shows no label"),
        ({"task": {"kind": "image", "question": "Which?"}}, "must hold {label}"),
        ({"task": {"kind": "image", "foils": "runner_up"}}, "cannot be runner_up"),
        ({"task": {"kind": "image"}, "trials": {"display_ms": 50}}, "would hide the images"),
        ({"task": {"kind": "best_worst", "foils": "all"}}, "no label has two images"),
        ({"trials": {"mask_ms": 50}}, "needs trials.display_ms"),
        ({"trials": {"size_degrees": 4}}, "needs screen.calibrate"),
        ({"trials": {"repeats": 13}}, "only 12 trials to repeat"),
        ({"select": {"where": {"methd": "evolve"}}}, "Did you mean 'method'"),
        ({"select": {"where": {"method": "evolv"}}}, "Did you mean 'evolve'"),
        ({"select": {"file": "mine.csv"}}, "mine.csv, which does not exist"),
        ({"factors": {"f": two_levels("between", task={"options": 20})}}, "condition 'b': s"),
        (
            {
                "factors": {
                    f: two_levels("trials", task={"options": n}) for f, n in (("f", 3), ("g", 4))
                }
            },
            "two factors set task.options",
        ),
        (
            {
                "factors": {"f": two_levels("trials")},
                "order": {"each_stimulus_once": True},
                "trials": {"per_participant": 7},
            },
            "splits 12 stimuli among 2 conditions",
        ),
    ],
)
def test_a_design_that_cannot_work_is_refused(design, settings, message):
    with pytest.raises(dr.UserError, match=message):
        design(**settings)


def test_more_labels_than_a_page_holds_are_refused(design):
    with pytest.raises(dr.UserError, match="49 options, and a page holds 48"):
        design(49, task={"foils": "all", "options": None})
