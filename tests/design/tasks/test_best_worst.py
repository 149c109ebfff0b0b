"""The groups of a best-and-worst task."""

from made_up import BAGEL, CRANES, some_classes

from duckrabbit.design.trial_lists.sequence import plan_trials


def test_a_group_holds_the_images_of_one_label(design):
    [lone] = some_classes(1)
    rows = [BAGEL] * 7 + CRANES * 2 + [lone]
    study = design(rows, task={"kind": "best_worst", "foils": "all", "options": 5})
    groups = {t.stimulus: [study.items[o].label for o in t.options] for t in plan_trials(study, 0)}
    assert groups == {"bagel": [BAGEL] * 5} | {f"crane ({id_})": [id_] * 2 for id_ in CRANES}
