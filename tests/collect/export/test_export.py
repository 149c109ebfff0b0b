import csv
import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import edit
from visitors import EVENT

import duckrabbit as dr
from duckrabbit.collect.export import model_rows
from duckrabbit.collect.export.codebook import FACTOR, MEANINGS
from duckrabbit.design.protocol.messages import Answer
from duckrabbit.design.trial_lists.trial import Trial


def test_the_export_follows_a_set_that_has_moved(host, study, stimuli):
    host.finish(host.start().visitor())
    moved = stimuli.rename(stimuli.with_name("moved"))
    edit(study, "../set", "../moved")
    files = dr.export_trials(study).query("not catch")["image_file"]
    assert set(files) == {str(path) for path in (moved / "images").iterdir()}


def test_only_the_export_that_is_named_for_them_holds_recruiters_ids(host, study, run, tmp_path):
    host.finish(host.start(recruit={"source": "panel"}).visitor(id="=secret-account"))
    for name in ("csv", "participants", "psychds", "recruiter-ids"):
        assert run("export", study, "--format", name, "--out", f"out/{name}").exit_code == 0
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert [path.name for path in files if b"secret-account" in path.read_bytes()] == [
        "recruiter-ids"
    ]
    assert ",'=secret-account," in (tmp_path / "out/recruiter-ids").read_text()
    assert (
        "does not go with"
        in run("export", study, "--format", "participants", "--models", "--out", "x").output
    )


def test_each_model_answers_over_all_labels_and_over_those_shown(host, study, stimuli):
    host.start()
    for _ in range(2):
        host.finish(host.visitor())
    table = dr.export_trials(study, models=True)
    pd.testing.assert_series_equal(
        table.query("kind == 'human'")["response"], dr.export_trials(study)["response"]
    )
    stimulus_set = dr.open_set(stimuli)
    assert set(table.query("kind == 'model'")["participant"]) == set(stimulus_set.models)
    for (model, among), rows in table.groupby(["participant", "choice_among"]):
        expected = stimulus_set.scores(model).idxmax(axis=1)
        assert sorted(zip(rows["stimulus"], rows["response"], strict=True)) == sorted(
            expected.items()
        )
        assert set(rows["options"] == "") == {among == "all"}


@pytest.fixture
def choices(monkeypatch):
    """Return what a model with known scores answers to some trials."""
    places = {"cat": 0, "dog": 1, "fox": 2, "owl": 3, "yak": 4}
    scores = {
        "x": model_rows.Chances(places, np.array([0.5, 0.3, 0.2, 0, 0])),
        "y": model_rows.Chances(places, np.array([0.1, 0.6, 0.1, 0.2, 0])),
    }
    monkeypatch.setattr(model_rows, "_stored_scores", lambda _sets: {"net": scores})
    return lambda *trials: [
        (row["choice_among"], row["response"]) for row in model_rows.model_rows(trials, [], {})
    ]


def test_a_model_has_one_row_for_each_distinct_set_of_options(choices):
    def shows(*options, **more):
        return Trial(1, "x", options, views=("x",), **more)

    assert choices(shows("fox", "dog"), shows("dog", "fox"), shows("fox", "owl")) == [
        *(("all", "cat"), ("shown", "dog"), ("shown", "fox"))
    ]
    assert choices(shows("owl", "yak")) == [("all", "cat"), ("shown", "")]
    assert choices(shows("dog", "unknown")) == [("all", "cat")]
    assert choices(shows("cat", "dog", practice=True), shows("cat", "dog", catch=True)) == []
    two_conditions = [shows("cat", "dog", columns={"condition": name}) for name in "ab"]
    assert len(choices(*two_conditions)) == 4


def test_a_model_takes_the_other_tasks_too(choices):
    fox, dog = {"prompt_label": "fox"}, {"prompt_label": "dog"}
    assert choices(Trial(1, "y", ("y", "x"), "image", columns=fox)) == [("shown", "x")]
    assert choices(Trial(1, "both", ("cat", "fox"), views=("x", "y"))) == [
        ("all", "dog"),
        ("shown", "cat"),
    ]
    asked = [Trial(1, id_, ("yes", "no"), "yes_no", views=(id_,), columns=dog) for id_ in "xy"]
    assert choices(*asked) == [("all", "no"), ("all", "yes")]


def test_a_dataset_keeps_the_rules_of_psych_ds_and_can_be_analysed(host, study, run, tmp_path):
    assert (
        "Nobody has answered" in run("export", study, "--format", "psychds", "--out", "ds").output
    )
    host.start(title='Ça, "c\'est" 1/2!')
    for visitor in (host.visitor(), host.visitor(), host.visitor(preview=host.keys.preview)):
        host.finish(visitor)
        visitor.call("PUT", "events/e", EVENT)
    assert run("export", study, "--format", "psychds", "--models", "--out", "ds").exit_code == 0

    description = json.loads((tmp_path / "ds/dataset_description.json").read_text(encoding="utf-8"))
    assert (description["@context"], description["@type"]) == ("https://schema.org/", "Dataset")
    assert description["name"] == 'Ça, "c\'est" 1/2!'
    assert description["description"]
    columns = set()
    for file in (tmp_path / "ds/data").iterdir():
        assert re.fullmatch(r"((study|description)-[a-zA-Z0-9]+_)+data\.csv", file.name)
        with file.open(encoding="utf-8", newline="") as text:
            header, *rows = csv.reader(text, strict=True)
        assert {len(row) for row in rows} == {len(set(header) - {""})}
        assert "preview" not in repr(rows)
        columns |= set(header)
    variables = description["variableMeasured"]
    assert sorted(variable["name"] for variable in variables) == sorted(columns)
    assert {variable["@type"] for variable in variables} == {"PropertyValue"}
    assert [variable["name"] for variable in variables if variable["description"] == FACTOR] == []

    [file] = (tmp_path / "ds/data").glob("*trials*")
    table = pd.read_csv(file, dtype=str)
    for stimulus, image in zip(table["stimulus"], table["image_file"], strict=True):
        assert image.startswith("../materials/")
        assert (file.parent / image).read_bytes() == host.study.items[stimulus].path.read_bytes()
    assert run("analyze", file, "--out", "report").exit_code == 0


def test_the_jspsych_bundle_is_an_export_format(study, run, tmp_path):
    assert (
        run("export", study, "--format", "jspsych", "--lists", 2, "--out", "bundle").exit_code == 0
    )
    assert (tmp_path / "bundle/index.html").exists()


def test_everything_that_the_page_logs_is_explained():
    assert set(Answer.model_fields) - set(MEANINGS) == {"choices", "texts"}
