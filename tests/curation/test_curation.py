"""`stimuli import`, `score` and `select`."""

import shutil
from collections import Counter

import pandas as pd
import pytest
from PIL import Image

import duckrabbit as dr
from duckrabbit.curation.import_images import import_images
from duckrabbit.curation.score import score_set
from duckrabbit.curation.select import select_stimuli
from duckrabbit.stimuli.scores import consensus

MODELS = ["digits/lenet", "digits/mlp", "digits/logistic"]
MINE = """
from torch import nn
def model(): return nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten())
"""


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    """Thirty images of static, on which three models often disagree. Not to be changed."""
    folder = tmp_path_factory.mktemp("static") / "set"
    dr.synthesize("noise", folder, models=MODELS[1:], count=30, settings={"threshold": 0.4})
    return score_set(folder, MODELS[0])


def test_imported_images_are_scored_as_saved(run, digits, tmp_path):
    with Image.open(digits / "7/0.png") as seven:
        seven.resize((99, 90)).convert("RGB").save(digits / "7/large.jpg")
    shutil.copy(digits / "3/0.png", digits / "3/again.png")
    result = run("stimuli", "import", digits, "--model", MODELS[0], "--out", "set")
    assert "3/again.png = 3/0.png" in result.stderr
    made = dr.verify_set(tmp_path / "set")
    assert made.images().shape == (21, 28, 28)
    expected = dr.load_model(MODELS[0]).probabilities(made.images())
    assert made.scores(MODELS[0]).to_numpy() == pytest.approx(expected, abs=1e-6)
    labels = [source[0] for source in made.manifest["source"]]
    assert made.manifest["machine_label"].tolist() == made.manifest["true_label"].tolist() == labels


def test_a_bare_module_takes_images_at_their_own_size(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "in").mkdir()
    Image.new("RGB", (40, 30), "blue").save(tmp_path / "in/a.png")
    made = import_images(tmp_path / "in", tmp_path / "set", models=f"{tmp_path}/mine.py:model")
    assert dr.verify_set(made.folder).images().shape == (1, 30, 40, 3)
    assert made.manifest["machine_label"].tolist() == ["8"]


def test_a_damaged_image_stops_the_import_and_leaves_nothing(run, digits, tmp_path):
    (digits / "9/cut.png").write_bytes((digits / "9/0.png").read_bytes()[:99])
    result = run("stimuli", "import", digits, "--out", "set")
    assert (result.exit_code, "cut.png" in result.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["digits"]


def test_a_set_without_models_is_labelled_by_the_first_that_score_it(digits, tmp_path):
    made = import_images(digits, tmp_path / "set", size="56x56")
    assert (dr.verify_set(made.folder).models, made.images().shape) == ([], (20, 56, 56))
    score_set(made.folder, MODELS[0])
    manifest = dr.verify_set(made.folder).manifest
    assert manifest["machine_label"].tolist() == manifest["folder"].tolist()


def test_published_labels_come_from_a_table_and_outlast_scoring(digits, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text("file,Machine Label,encoding\n0.png,=bagel,cppn\n1.png,8,direct\n")
    made = import_images(digits / "3", tmp_path / "set", table=table)
    score_set(made.folder, MODELS[0])
    manifest = dr.verify_set(made.folder).manifest
    assert manifest[["machine_label", "encoding"]].to_numpy().tolist() == [
        ["=bagel", "cppn"],
        ["8", "direct"],
    ]
    table.write_text("file,machine_label\n0.png,bagel\n")
    with pytest.raises(dr.UserError, match=r"no row for 1\.png"):
        import_images(digits / "3", tmp_path / "other", table=table)


def test_scoring_adds_a_model_and_changes_nothing_else(stimuli):
    before = (stimuli / "manifest.csv").read_bytes()
    scored = score_set(stimuli, MODELS[1])
    assert (stimuli / "manifest.csv").read_bytes() == before
    assert dr.verify_set(stimuli).models == ["digits/ensemble", MODELS[1]]
    expected = dr.load_model(MODELS[1]).probabilities(scored.images())
    assert scored.scores(MODELS[1]).to_numpy() == pytest.approx(expected, abs=1e-6)
    with pytest.raises(dr.UserError, match="already has the scores"):
        score_set(stimuli, MODELS[1])


def test_consensus_by_hand():
    rows = (
        [[0.6, 0.4, 0], [0.5, 0.2, 0.3]],
        [[0, 1, 0], [0, 0.1, 0.9]],
        [[0.8, 0, 0.2], [0, 0.6, 0.4]],
    )
    tables = [pd.DataFrame(table, columns=list("abc")) for table in rows]
    tables[2] = tables[2][list("cab")]
    assert consensus(tables).to_numpy().tolist() == [["a", 0.7, 2], ["c", 0.9, 1]]


@pytest.mark.parametrize("k", [2, 3])
def test_k_of_n_matches_a_loop(static, tmp_path, k):
    expected = {}
    for id_ in static.manifest["id"]:
        tops = Counter(static.scores(model).loc[id_].idxmax() for model in MODELS)
        label, votes = tops.most_common(1)[0]
        if votes >= k:
            expected[id_] = label
    select_stimuli(static.folder, tmp_path / "set", agree=k)
    manifest = dr.verify_set(tmp_path / "set").manifest
    assert dict(zip(manifest["id"], manifest["machine_label"], strict=True)) == expected
    assert 0 < len(expected) < 30


def test_confidence_balance_and_count(static, tmp_path):
    def kept(name, **rule):
        return select_stimuli(static.folder, tmp_path / name, **rule).manifest

    everything = static.manifest
    cut = everything["machine_p"].quantile(0.3)
    sure = everything[everything["machine_p"] >= cut]
    assert kept("sure", min_confidence=cut)["id"].tolist() == sure["id"].tolist()
    assert len(kept("unsure", max_confidence=cut)) == 30 - len(sure)
    best = everything.loc[everything.groupby("machine_label")["machine_p"].idxmax()]
    assert kept("best", per_label=1)["id"].tolist() == best["id"].tolist()
    assert kept("lots", per_label=1, at_random=True)["id"].tolist() != best["id"].tolist()
    even = kept("even", drop=everything["id"][0], balance=True)
    assert even["machine_label"].value_counts().tolist() == [2] * 10
    some = kept("some", targets="1,4,7", count=7)
    assert some["machine_label"].value_counts().tolist() == [3, 2, 2]


def test_striking_out_one_image_takes_its_family_and_its_files(run, digits, tmp_path):
    made = dr.synthesize(
        "perturb", tmp_path / "all", models=MODELS[0], images=digits, count=3,
        settings={"control": True},
    )  # fmt: skip
    ids = made.manifest["id"]
    (tmp_path / "struck.txt").write_text(f"# Looks real\r\nimages/{ids[1]}.png, a true 3\r\n")
    result = run("stimuli", "select", "all", "--drop", "struck.txt", "--drop", ids[2], "--out", "s")
    assert "1 of 3 stimuli kept" in result.stdout
    assert dr.verify_set(tmp_path / "s").manifest["id"].tolist() == ids[4:].tolist()
    assert len(list(tmp_path.glob("s/files/originals/*"))) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--drop s000000000000", "has no stimulus 's000000000000'"),
        ("--agree 4", "cannot agree among 3"),
        ("--agree 1 --among digits/lent", "Did you mean 'digits/lenet'"),
        ("--min-confidence 75", "from 0 to 1"),
        ("--min-confidence 1", "No stimulus"),
        ("--targets 12", "no class '12'"),
    ],
)
def test_a_faulty_selection_writes_nothing(run, static, tmp_path, options, message):
    result = run("stimuli", "select", static.folder, *options.split(), "--out", "new")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert not list(tmp_path.iterdir())


def test_a_drawing_lost_in_its_background_is_named(tmp_path, caplog):
    (tmp_path / "drawings").mkdir()
    drawing = Image.new("RGBA", (28, 28))
    drawing.paste((0, 0, 0, 255), (13, 4, 15, 24))
    drawing.save(tmp_path / "drawings/line.png")
    import_images(tmp_path / "drawings", tmp_path / "white", background="white")
    assert not caplog.text
    import_images(tmp_path / "drawings", tmp_path / "black")
    assert "blank or nearly so, such as line.png" in caplog.text


def test_a_models_guess_is_not_stored_as_the_truth(stimuli, tmp_path):
    made = dr.synthesize("perturb", tmp_path / "out", models="digits/mlp", images=stimuli)
    assert set(made.manifest["true_label"]) == {""}
    trials = dr.simulate(dr.init_study("zhou-1", tmp_path / "study", stimuli=made), 1)
    own = made.manifest.set_index("id")["source_label"]
    assert trials["original_label"].tolist() == own[trials["stimulus"]].tolist()
    assert "accuracy" not in dr.analyze(trials).results["conditions"]["all"]
