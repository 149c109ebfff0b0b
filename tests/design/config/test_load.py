"""Reading study.yaml, and the messages for mistakes in it."""

import pytest
from helpers import edit

import duckrabbit as dr
from duckrabbit.design.config.load import read_study_file
from duckrabbit.design.study import open_study

DIGITS = '["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"]'
FACTOR = "seed: 0\nfactors:\n  size:\n    vary: trials\n    levels:\n      a:\n      b: "


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("question:", "qestion:", r"line \d+: unknown key 'task.qestion'. Did you mean 'question'"),
        ("seed: 0", "sead: 0", "unknown key 'sead'. Did you mean 'seed'"),
        ("seed: 0", "seed: 0\nseed: 1", "'seed' is already set on line"),
        ("seed: 0", FACTOR + "{trials: {size: 3}}", r"line \d+.*levels.b.trials.size'.*'size_px'"),
        ("seed: 0", FACTOR + "{instructions: Look}", "cannot have instructions"),
        ("seed: 0", FACTOR.replace("size", "trial"), "has a column 'trial'"),
        ("seed: 0", "seed: 0\nfactors: [a, b]", "'factors' needs indented keys"),
        ("kind: label", "kind: labels", "'task.kind' is 'labels', but should be 'label', 'image'"),
        ("blank_ms: 30", "blank_ms: soon", "'trials.blank_ms' is 'soon', but should be"),
        ("blank_ms: 30", "blank_ms: -1", "greater than or equal to 0"),
        ("  blank_ms", "\tblank_ms", r"line \d+: this is not valid YAML"),
        ("title: Reading handwritten digits\n", "", "'title' is missing"),
        ("format_version: 1", "format_version: 2\nnew: thing", "Upgrade duckrabbit"),
        ("per_participant: null", "per_participant: 7", "only 6 stimuli"),
        ("count: 4", "count: 21", "holds 20 images"),
        ('"3", ', "", "'3', which task.labels does not offer"),
        ('"3", ', '"3", 3, ', "lists a label twice"),
        (DIGITS, "{a: crane, b: Crane}", "two buttons would look alike"),
        ('"../set"', "[../set, ../set]", "is in an earlier set too"),
        ('"../set"', "elsewhere", "elsewhere does not exist"),
    ],
)
def test_a_mistake_in_the_file_is_explained(study, old, new, message):
    edit(study, old, new)
    with pytest.raises(dr.UserError, match=message):
        open_study(study)


def test_labels_stay_as_typed(study):
    edit(study, DIGITS, "[yes, no, 010, 1.0]")
    assert list(read_study_file(study).task.labels) == ["yes", "no", "010", "1.0"]
