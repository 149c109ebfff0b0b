"""The options and columns of a label trial."""

from made_up import BAGEL, DAISY, PRETZEL, VOLCANO, trials_of

from duckrabbit.design.trial_lists.sequence import plan_trials


def test_the_runner_up_is_the_models_second_choice(design):
    rows = [
        {"machine_label": BAGEL, "then": [PRETZEL, DAISY]},
        {"machine_label": DAISY, "then": [VOLCANO]},
    ]
    study = design(rows, task={"foils": "runner_up"})
    offered = {frozenset(t.names) for t in trials_of(study)}
    assert offered == {frozenset({"bagel", "pretzel"}), frozenset({"daisy", "volcano"})}


def test_a_given_list_may_hold_names_ids_and_labels_of_ones_own(design):
    task = {"foils": "list", "foil_list": ["Pretzel", VOLCANO, "ufo"], "options": None}
    study = design([BAGEL, DAISY], task=task, names={"ufo": "flying saucer", BAGEL: "Beigel"})
    for trial in trials_of(study, 2):
        own = "Beigel" if trial.columns["machine_label"] == BAGEL else "daisy"
        assert set(trial.names) == {own, "pretzel", "volcano", "flying saucer"}


def test_the_original_label_is_never_a_random_foil(design):
    rows = [
        {"machine_label": label, "true_label": DAISY} for label in (BAGEL, PRETZEL, VOLCANO, DAISY)
    ]
    for trial in trials_of(design(rows)):
        assert (DAISY in trial.options) == (trial.columns["machine_label"] == DAISY)
        assert (trial.columns["original_label"], "true_label" in trial.columns) == (DAISY, False)


def test_a_forbidden_label_has_a_button_but_is_no_option(design):
    rows = [{"machine_label": label, "true_label": DAISY} for label in (BAGEL, VOLCANO)]
    task = {"foils": "all", "options": None, "labels": ["bagel", "daisy", "volcano"]}
    [trial, _] = plan_trials(design(rows, task=task | {"forbid_original": True}), 0)
    assert trial.options == (BAGEL, VOLCANO)
    assert trial.buttons == [("bagel", (), 0), ("daisy", (), None), ("volcano", (), 1)]


def test_the_most_confident_views_of_each_object_make_one_trial(design):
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
