"""What each kind of trial offers."""

from collections import Counter

import pytest
from made_up import CRANES, class_named, some_classes
from scipy.stats import chisquare

from duckrabbit.design.trial_lists.sequence import plan_trials

BAGEL, PRETZEL, DAISY, VOLCANO = map(class_named, ("bagel", "pretzel", "daisy", "volcano"))


def dealt(study, people=30):
    return [trial for slot in range(people) for trial in plan_trials(study, slot)]


@pytest.mark.parametrize("kind", ["label", "image"])
def test_the_machines_answer_is_offered_once_and_equally_often_in_each_place(design, kind):
    study = design(task={"kind": kind, "options": 4})
    trials = dealt(study, 100)
    places = Counter(t.options.index(t.columns["machine_label"]) for t in trials)
    assert sorted(places) == [0, 1, 2, 3]
    assert chisquare(list(places.values())).pvalue > 0.01
    assert {len(set(t.options)) for t in trials} == {4}
    foils = Counter(o for t in trials for o in t.options if o != t.columns["machine_label"])
    assert len(foils) == 12
    assert chisquare(list(foils.values())).pvalue > 0.01


@pytest.mark.parametrize(
    "task",
    [
        {"foils": "random", "options": 3},
        {"foils": "all", "options": None},
        {"foils": "runner_up", "options": 3},
        {"kind": "image", "foils": "all", "options": None},
    ],
)
def test_two_classes_that_share_a_name_are_never_in_one_trial(design, task):
    rows = [
        {"machine_label": label, "then": [c for c in CRANES if c != label]}
        for label in (*CRANES, BAGEL, DAISY)
    ]
    study = design(rows, task=task)
    names = study.conditions[0].names
    for trial in dealt(study):
        labels = [study.items[o].label if trial.kind == "image" else o for o in trial.options]
        assert len({names[label] for label in labels}) == len(labels) == 3
        assert trial.columns["machine_label"] in trial.options


def test_the_runner_up_is_the_models_second_choice(design):
    rows = [
        {"machine_label": BAGEL, "then": [PRETZEL, DAISY]},
        {"machine_label": DAISY, "then": [VOLCANO]},
    ]
    study = design(rows, task={"foils": "runner_up"})
    offered = {frozenset(t.names) for t in dealt(study)}
    assert offered == {frozenset({"bagel", "pretzel"}), frozenset({"daisy", "volcano"})}


def test_a_given_list_may_hold_names_ids_and_labels_of_ones_own(design):
    task = {"foils": "list", "foil_list": ["Pretzel", VOLCANO, "ufo"], "options": None}
    study = design([BAGEL, DAISY], task=task, names={"ufo": "flying saucer", BAGEL: "Beigel"})
    for trial in dealt(study, 2):
        own = "Beigel" if trial.columns["machine_label"] == BAGEL else "daisy"
        assert set(trial.names) == {own, "pretzel", "volcano", "flying saucer"}


def test_the_original_label_is_never_a_random_foil(design):
    rows = [
        {"machine_label": label, "true_label": DAISY} for label in (BAGEL, PRETZEL, VOLCANO, DAISY)
    ]
    for trial in dealt(design(rows)):
        assert (DAISY in trial.options) == (trial.columns["machine_label"] == DAISY)
        assert (trial.columns["original_label"], "true_label" in trial.columns) == (DAISY, False)


def test_a_forbidden_label_has_a_button_but_is_no_option(design):
    rows = [{"machine_label": label, "true_label": DAISY} for label in (BAGEL, VOLCANO)]
    task = {"foils": "all", "options": None, "labels": ["bagel", "daisy", "volcano"]}
    [trial, _] = plan_trials(design(rows, task=task | {"forbid_original": True}), 0)
    assert trial.options == (BAGEL, VOLCANO)
    assert trial.buttons == [("bagel", (), 0), ("daisy", (), None), ("volcano", (), 1)]


@pytest.mark.parametrize(
    ("positions", "orders"),
    [("fixed", (1, 1)), ("per_participant", (1, 5)), ("per_trial", (12, 60))],
)
def test_positions_change_as_often_as_asked(design, positions, orders):
    study = design(task={"foils": "all", "options": None, "positions": positions})
    assert tuple(len({t.options for t in dealt(study, people)}) for people in (1, 5)) == orders


def test_the_surest_views_of_each_object_make_one_trial(design):
    rows = [
        {"machine_label": label, "object": "turtle", "family": family, "p_a": p}
        for label, family in ((BAGEL, "f1"), (BAGEL, "f2"), (DAISY, "f3"))
        for p in (0.96, 0.99, 0.95, 0.98)
    ]
    study = design(rows, task={"views": 3})
    trials = plan_trials(study, 0)
    assert len(trials) == 3
    for trial in trials:
        views = [study.items[view].facts for view in trial.views]
        assert [view["p_a"] for view in views] == ["0.99", "0.98", "0.96"]
        assert len({view["family"] for view in views}) == 1
        assert trial.stimulus == trial.views[0]


@pytest.mark.parametrize(("each", "people"), [(None, 2), (6, 4), (4, 6)])
def test_yes_or_no_asks_about_each_stimulus_equally_often_both_ways(design, each, people):
    study = design(task={"kind": "yes_no"}, trials={"per_participant": each})
    asked = Counter()
    for trial in dealt(study, people):
        own = trial.columns["prompt_label"] == study.items[trial.stimulus].label
        assert trial.columns["machine_label"] == ("yes" if own else "no")
        asked[trial.stimulus, own] += 1
    assert (len(asked), set(asked.values())) == (24, {1})


def test_a_group_holds_the_images_of_one_label(design):
    [lone] = some_classes(1)
    rows = [BAGEL] * 7 + CRANES * 2 + [lone]
    study = design(rows, task={"kind": "best_worst", "foils": "all", "options": 5})
    groups = {t.stimulus: [study.items[o].label for o in t.options] for t in plan_trials(study, 0)}
    assert groups == {"bagel": [BAGEL] * 5} | {f"crane ({id_})": [id_] * 2 for id_ in CRANES}
