import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import rounded
from local_cluster import LocalCluster
from PIL import Image

import duckrabbit as dr
from duckrabbit.alignment.methods import finetune
from duckrabbit.core.io.csv_files import read_text_table


def held_out(aligned, answered, blends):
    """Return the test trials by the stored split, with their images."""
    parts = read_text_table(aligned.folder / "tables/split.csv", required=("stimulus", "part"))
    rows = answered[answered["stimulus"].isin(parts["stimulus"][parts["part"] == "test"])]
    files = [blends[0] / f"{name}.png" for name in rows["stimulus"]]
    return rows, np.stack([np.asarray(Image.open(file)) for file in files])


def score(model, rows, images):
    chances, given = dr.load_model(model).probabilities(images), rows["response"].astype(int)
    nll = -np.log(chances[np.arange(len(rows)), given]).mean()
    return {"accuracy": (chances.argmax(1) == given).mean(), "nll": nll}


def test_the_stored_models_score_what_is_reported(aligned, answered, blends):
    rows, images = held_out(aligned, answered, blends)
    own = (rows["participant"] == "even1").to_numpy()
    reported = json.loads((aligned.folder / "results.json").read_text())["participants"]["even1"]
    models = {"base": "digits/lenet", "group": aligned.group}
    for level, model in (models | {"individual": aligned.folder / "participants/even1"}).items():
        assert score(model, rows[own], images[own]) == pytest.approx(reported[level], abs=2e-3)
    others = [aligned.participants[n] for n in ("even0", "even2", "odd0", "odd1", "odd2")]
    nll = np.mean([score(model, rows[own], images[own])["nll"] for model in others])
    assert nll == pytest.approx(reported["others"]["nll"], abs=2e-3)


def test_known_differences_between_people_are_recovered(aligned):
    results = aligned.results
    assert results["individual"]["nll"] < results["group"]["nll"] < results["base"]["nll"]
    control = results["own_against_others"]
    assert (control["n_own_better"], control["gain"]["ci"]["nll"][0] > 0) == (6, True)
    camps = sorted(results["clusters"]["members"])
    assert camps == [["even0", "even1", "even2"], ["odd0", "odd1", "odd2"]]
    assert results["original_task"]["worst_individual"] > 0.95
    assert results["entropy"]["group"]["spearman"] > 0.2
    assert sum(each["n_images"] for each in results["entropy"]["bins"]) == 30


def test_related_images_stay_on_one_side_of_the_split(aligned):
    parts = read_text_table(aligned.folder / "tables/split.csv", required=("stimulus", "part"))
    assert parts.groupby(parts["stimulus"].str.partition("-")[0])["part"].nunique().max() == 1
    assert parts["part"].value_counts().to_dict() == {"train": 105, "test": 30, "validation": 15}


def test_somebody_with_few_answers_gets_the_groups_model_by_name(aligned, blends):
    name = "<b>few/../"
    assert aligned.results["fallen_back"] == [name]
    assert aligned.participants[name].parent == aligned.folder / "participants"
    theirs, groups = (
        dr.load_model(model).probabilities(blends[1][:5])
        for model in (aligned.participants[name], aligned.group)
    )
    assert theirs == pytest.approx(groups, abs=1e-5)
    page = (aligned.folder / "report.html").read_text(encoding="utf-8")
    assert ("&lt;b&gt;few" in page, "<b>few" in page, "Simulated observers" in page) == (1, 0, 1)


def test_a_person_takes_kilobytes_and_steers_at_one_half(aligned, tmp_path):
    models = [aligned.participants[name] for name in ("even0", "odd0")]
    assert sum(file.stat().st_size for file in models[0].iterdir()) < 10_000
    made = dr.synthesize("controversial", tmp_path / "set", models=models, targets="4:9,8:3")
    assert (len(made), made.info["acceptance"]["threshold"]) == (4, 0.5)
    assert len(dr.verify_set(made.folder)) == 4


def test_a_moved_folder_loads_and_a_torn_one_says_why(aligned, tmp_path):
    moved = shutil.copytree(aligned.folder, tmp_path / "moved")
    assert dr.load_model(moved / "participants/odd1").labels.ids == tuple("0123456789")
    card = json.loads((moved / "group/model.json").read_text())
    (moved / "mine.py").write_text("raise SystemExit")
    card["networks"][0] = {"name": "mine", "source": f"{moved / 'mine.py'}:model"}
    (moved / "group/model.json").write_text(json.dumps(card))
    with pytest.raises(dr.UserError, match="may not ask for"):
        dr.load_model(moved / "group")
    shutil.rmtree(moved / "group")
    with pytest.raises(dr.UserError, match="Keep `group` and `participants` together"):
        dr.load_model(moved / "participants/odd1")


@pytest.mark.parametrize("options", [{}, {"method": "paper", "effort": 0.003}])
def test_no_answer_to_a_test_image_reaches_any_weight(quick, answered, blends, options):
    answered = answered[answered["participant"].isin(["even0", "odd0"])]
    first = quick(answered, "first", **options)
    rows, images = held_out(first, answered, blends)
    changed = answered.assign(
        response=answered["response"].mask(answered.index.isin(rows.index), "1")
    )
    second = quick(changed.sample(frac=1, random_state=0), "second", **options)
    assert first.results["group"]["nll"] != second.results["group"]["nll"]
    for model in ("group", "participants/odd0"):
        weights = [
            (run.folder / model / "weights.safetensors").read_bytes() for run in (first, second)
        ]
        assert weights[0] == weights[1]
    own = (rows["participant"] == "odd0").to_numpy()
    assert score(first.participants["odd0"], rows[own], images[own]) == pytest.approx(
        first.results["participants"]["odd0"]["individual"], abs=2e-3
    )


def test_the_papers_recipe_learns_and_resumes_where_it_stopped(quick, answered, monkeypatch):
    options, done = {"method": "paper", "effort": 0.02}, []
    answered = answered[answered["participant"].isin(["even0", "even1", "odd0"])]
    whole = quick(answered, "whole", **options).results
    assert whole["individual"]["nll"] < whole["group"]["nll"] < whole["base"]["nll"]
    work = finetune._Tuning.__call__

    def stopping_once(self, item, seed):
        done.append(seed)
        if len(done) == 10:
            raise KeyboardInterrupt
        return work(self, item, seed)

    monkeypatch.setattr(finetune._Tuning, "__call__", stopping_once)
    with pytest.raises(KeyboardInterrupt, match="same command again"):
        quick(answered, **options)
    assert rounded(quick(answered, **options).results) == rounded(whole)
    assert len(done) == finetune.EPOCHS + 3 + 1


def test_people_who_are_alike_are_not_told_apart(quick, answered):
    random, alike = np.random.default_rng(0), answered.copy()
    alike["response"] = alike.groupby("stimulus")["response"].transform(
        lambda own: random.permutation(own.to_numpy())
    )
    results = quick(alike).results
    assert results["own_against_others"]["gain"]["ci"]["nll"][0] < 0
    assert len(results["clusters"]["members"]) == 1


def test_counts_give_a_group_and_no_people(run, answered, blends, tmp_path):
    pd.crosstab(answered["stimulus"], answered["response"]).to_csv(tmp_path / "counts.csv")
    options = ("--format", "counts", "--model", "digits/logistic", "--panel", "none")
    result = run("align", "counts.csv", "--stimuli", blends[0], *options, "--out", "out")
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert (results["individual"], results["participants"]) == (results["group"], {})
    assert results["group"]["nll"] < results["base_at_best_temperature"]["nll"]
    assert "Counts name nobody" in result.stderr


def test_a_choice_is_scored_among_the_options_shown(quick, answered):
    other = (answered["response"].astype(int) + 1) % 10
    options = '["' + answered["response"] + '", "' + other.astype(str) + '"]'
    results = quick(answered.assign(options=options)).results
    assert results["guessing"] == pytest.approx({"accuracy": 0.5, "nll": np.log(2)})
    assert results["group"]["nll"] < np.log(2)


def test_any_module_will_do_and_is_left_as_it_was(quick, answered):
    layers = (torch.nn.Conv2d(1, 4, 4, 4), torch.nn.Flatten(), torch.nn.Linear(196, 10))
    network = torch.nn.Sequential(*layers).eval()
    results = quick(answered, model=network).results
    assert results["group"]["accuracy"] > 2 * results["base"]["accuracy"]
    assert all(p.requires_grad for p in network.parameters())
    assert not any(layer._forward_hooks for layer in network)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"stimulus": "gone", "response": "cat"}, {}, "no image.*: gone.*no class.*: cat"),
        ({"options": '["a", "b"]', "response": "a"}, {}, "no class for 2 of the labels: a, b"),
        ({}, {"group_by": "shape"}, "no column 'shape'"),
        ({}, {"group_by": "^s"}, "have 1 separate images"),
        ({}, {"group_by": "^x+"}, "matches nothing"),
        ({}, {"method": "papre"}, "Did you mean 'paper'"),
        ({}, {"method": "paper", "panel": "digits/mlp"}, "Leave out --panel"),
        ({}, {"test_share": 1}, "at most 0.5"),
    ],
)
def test_a_fault_is_named_before_training(quick, answered, tmp_path, change, options, message):
    extra = [answered[:1].assign(participant="other", **change)] if change else []
    with pytest.raises(dr.UserError, match=message):
        quick(pd.concat([answered, *extra], ignore_index=True), **options)
    assert not list(tmp_path.iterdir())


def test_a_cluster_fits_the_same_models_by_either_method(quick, answered, tmp_path):
    (tmp_path / "dask").mkdir()
    with LocalCluster(tmp_path / "dask") as cluster:
        cluster.add_workers(2)
        for method in ("shrunk", "paper"):
            here, there = (
                quick(answered, f"{method}-{name}", method=method, effort=0.01, cluster=where)
                for name, where in (("here", None), ("there", cluster.address))
            )
            for level in ("group", "individual"):
                assert there.results[level]["nll"] == pytest.approx(
                    here.results[level]["nll"], 1e-4
                )
