import shutil

import pytest
from helpers import edit
from made_up import make_set, some_classes
from PIL import Image, ImageCms
from visitors import configure

import duckrabbit as dr
from duckrabbit.design.config.load import read_study_file
from duckrabbit.design.fingerprint import design_fingerprint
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


def twice(vary, **level):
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
        ({"factors": {"f": twice("between", task={"options": 20})}}, "condition 'b': s"),
        (
            {"factors": {f: twice("trials", task={"options": n}) for f, n in (("f", 3), ("g", 4))}},
            "two factors set task.options",
        ),
        (
            {
                "factors": {"f": twice("trials")},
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


def test_a_catch_image_that_a_browser_would_recolour_is_refused(study):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.new("RGB", (28, 28)).save(study / "catch" / "3" / "mine.png", icc_profile=profile)
    with pytest.raises(dr.UserError, match=r"mine.png carries icc_profile"):
        open_study(study)


def test_labels_stay_as_typed(study):
    edit(study, DIGITS, "[yes, no, 010, 1.0]")
    assert list(read_study_file(study).task.labels) == ["yes", "no", "010", "1.0"]


def test_a_study_can_be_started_before_its_stimuli(tmp_path, stimuli):
    study = dr.init_study("bam-labels", tmp_path / "early")
    with pytest.raises(dr.UserError, match="duckrabbit synth boundary --out"):
        dr.check_study(study)
    shutil.copytree(stimuli, study / "stimuli")
    design = dr.check_study(study)
    assert (design.stimuli, design.trials, design.options) == (6, 10, 10)


def test_the_fingerprint_follows_what_is_shown_but_not_the_pages_of_text(tmp_path):
    stimuli = make_set(tmp_path / "set", some_classes(5))
    study = dr.init_study("dujmovic-1", tmp_path / "study", stimuli=stimuli)
    before = design_fingerprint(open_study(study))

    def changed():
        return [
            key
            for key, value in design_fingerprint(open_study(study)).items()
            if before[key] != value
        ]

    texts = {"foils": {"levels": {"random": {"instructions": "Hello"}}}}
    configure(
        study, title="New", exclude={"incomplete": False}, words={"start": "Go"}, factors=texts
    )
    configure(study, recruit={"participants": 10}, screen={"phones": False})
    assert changed() == []
    header, first, *rest = (study / "foils.csv").read_text().splitlines()
    cells = first.split(",")
    (study / "foils.csv").write_text(
        "\n".join([header, ",".join([*cells[:3], "bagel", *cells[4:]]), *rest])
    )
    assert changed() == ["the foils of the images"]
    configure(study, factors={"foils": {"vary": "blocks"}}, trials={"blank_ms": 1})
    assert changed() == ["trials.blank_ms", "factors", "the foils of the images"]
