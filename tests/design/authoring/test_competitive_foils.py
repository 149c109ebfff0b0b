"""Competitive foils, and what pre-studies hand on."""

import pandas as pd
import pytest
from made_up import CRANES, class_named, make_set
from visitors import Host, configure

import duckrabbit as dr
from duckrabbit.design.authoring.prestudy import feed_study
from duckrabbit.design.authoring.wordnet_similarity import far_apart, plain, similarity
from duckrabbit.design.study import open_study
from duckrabbit.design.trial_lists.sequence import plan_trials

LOOKS = {
    "baseball": ["basketball", "tennis ball", "volcano", "golf ball", "daisy", "bagel"],
    "volcano": ["geyser", "lighter", "missile", "table lamp"],
}


def label(name):
    return class_named(name), name


@pytest.fixture
def competitive(tmp_path):
    rows = [
        {"machine_label": class_named(name), "then": list(map(class_named, like))}
        for name, like in LOOKS.items()
    ]
    return dr.init_study("dujmovic-1", tmp_path / "study", stimuli=make_set(tmp_path / "set", rows))


def foils_of(study):
    table = pd.read_csv(study / "foils.csv", index_col="machine_says")
    return {name: list(row) for name, row in table.filter(like="foil_").iterrows()}


def test_the_papers_own_examples_are_told_apart():
    for near in (("baseball", "basketball"), ("computer keyboard", "remote control")):
        assert not far_apart(*map(label, near))
    for far in ("lighter", "missile", "table lamp"):
        assert far_apart(label("volcano"), label(far))
    assert not far_apart(label("robin"), label("peacock"))


def test_wu_palmer_similarity_by_hand():
    # entity > physical entity > object > whole > artifact > instrumentality > equipment >
    # game equipment > ball is 9 deep, and both lie directly below it.
    assert similarity(class_named("baseball"), class_named("basketball")) == 2 * 9 / (10 + 10)


def test_labels_outside_imagenet_go_by_their_names():
    assert not far_apart(("0", "dog"), label("beagle"))
    assert not far_apart(("0", "sea glorp"), ("1", "tree glorps"))
    assert far_apart(("3", "3"), ("8", "8"))
    assert [plain(text) for text in ("The Foxes!", "daisies", "glass", "bus_stop")] == [
        "fox",
        "daisy",
        "glass",
        plain("bus stops"),
    ]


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
    assert foils_of(competitive)["volcano"] == ["candle", "torch", "lighter"]
    row = pd.read_csv(competitive / "foils.csv").iloc[1]
    assert (row["source"], row["people_also_said"]) == ("2 of 3 from free labels", "sunset (2)")


def test_a_pre_studys_best_and_worst_become_the_two_groups(tmp_path, run):
    stimuli = make_set(tmp_path / "set", [class_named(name) for name in LOOKS] * 4)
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
