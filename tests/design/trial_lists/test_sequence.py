"""Who gets which stimuli, and in which order."""

from collections import Counter
from itertools import groupby, pairwise

import pytest
from helpers import edit
from made_up import DIGITS, make_set, some_classes
from visitors import configure

import duckrabbit as dr
from duckrabbit.design.study import open_study
from duckrabbit.design.trial_lists.sequence import plan_trials


def factor(vary, *names):
    return {"vary": vary, "levels": {name: {} for name in names}}


def spread(counts):
    return max(counts.values()) - min(counts.values())


def test_lists_are_seeded_shuffled_and_complete(study):
    opened = open_study(study)
    lists = [plan_trials(opened, slot) for slot in range(20)]
    assert lists[3] == plan_trials(open_study(study), 3)
    assert len({tuple(t.stimulus for t in trials) for trials in lists}) == 20
    for trials in lists:
        assert [t.number for t in trials] == list(range(1, 11))
        assert len({t.stimulus for t in trials}) == 10
        # The six stimuli fall into parts of 2, 2, 1 and 1, and each part has a catch trial.
        parts = [trials[:3], trials[3:6], trials[6:8], trials[8:]]
        assert [sum(t.catch for t in part) for part in parts] == [1, 1, 1, 1]


def test_subsets_cover_the_set_evenly_at_every_point(study):
    edit(study, "per_participant: null", "per_participant: 4")
    opened = open_study(study)
    shown = Counter({item.id: 0 for item in opened.stimuli})
    for slot in range(10):
        shown.update({t.stimulus for t in plan_trials(opened, slot) if not t.catch})
        assert shown.total() == 4 * (slot + 1)
        assert spread(shown) <= 1


def test_slots_take_turns_among_cells_and_each_cell_covers_the_set(design):
    factors = {"f": factor("between", "a", "b"), "g": factor("between", "x", "y", "z")}
    study = design(factors=factors, trials={"per_participant": 2})
    assert study.cells == ("a / x", "a / y", "a / z", "b / x", "b / y", "b / z")
    shown = Counter()
    for slot in range(36):
        for trial in plan_trials(study, slot):
            assert trial.columns["condition"] == study.cells[slot % 6]
            assert f"{trial.columns['f']} / {trial.columns['g']}" == study.cells[slot % 6]
            shown[slot % 6, trial.stimulus] += 1
    assert (len(shown), set(shown.values())) == (6 * 12, {1})


@pytest.mark.parametrize(("count", "people"), [(4, 4), (3, 6)])
def test_counterbalanced_blocks_are_equally_often_in_each_place_and_after_each_other(
    design, count, people
):
    factors = {"f": factor("blocks", *"abcd"[:count])}
    study = design(4, factors=factors, order={"blocks": "counterbalanced"})
    places, neighbours = Counter(), Counter()
    for slot in range(people):
        trials = plan_trials(study, slot)
        order = [block for block, _ in groupby(t.columns["block"] for t in trials)]
        assert sorted(order) == list("abcd"[:count])
        assert [t.number for t in trials if t.pause == "block"] == [5, 9, 13][: count - 1]
        places.update(enumerate(order))
        neighbours.update(pairwise(order))
    assert (len(places), spread(places)) == (count**2, 0)
    assert (len(neighbours), spread(neighbours)) == (count * (count - 1), 0)


@pytest.mark.parametrize(("each", "people"), [(None, 3), (2, 6)])
def test_each_stimulus_once_rotates_the_stimuli_through_the_levels(design, each, people):
    settings = {"order": {"each_stimulus_once": True}, "trials": {"per_participant": each}}
    study = design(factors={"f": factor("trials", "a", "b", "c")}, **settings)
    shown = Counter()
    for slot in range(people):
        trials = plan_trials(study, slot)
        assert len({t.stimulus for t in trials}) == len(trials) == 3 * (each or 4)
        shown.update((t.stimulus, t.columns["condition"]) for t in trials)
    assert (len(shown), set(shown.values())) == (12 * 3, {1})


def test_a_repeat_comes_later_with_the_same_options(design):
    study = design(task={"options": 4}, trials={"repeats": 5})
    for slot in range(20):
        trials = plan_trials(study, slot)
        first = {t.stimulus: t for t in trials if not t.repeat}
        again = [t for t in trials if t.repeat]
        assert (len(first), len({t.stimulus for t in again}), len(trials)) == (12, 5, 17)
        for trial in again:
            assert trial.number > first[trial.stimulus].number + 3
            assert set(trial.options) == set(first[trial.stimulus].options)


def test_practice_comes_first_on_other_images_and_breaks_count_from_its_end(design):
    settings = {"practice": {"count": 2}, "order": {"break_every": 3}}
    trials = plan_trials(design(trials={"per_participant": 9}, **settings), 0)
    assert [t.practice for t in trials] == [True] * 2 + [False] * 9
    assert len({t.stimulus for t in trials}) == 11
    pauses = {t.number: t.pause for t in trials if t.pause}
    assert pauses == {1: "practice", 3: "main", 6: "break", 9: "break"}


def test_without_shuffling_the_manifest_gives_the_order(design):
    study = design(order={"shuffle": False})
    assert [t.columns["machine_label"] for t in plan_trials(study, 5)] == some_classes(12)


def test_a_sample_is_even_over_the_targets(design):
    a, b, c = some_classes(3)
    study = design([a] * 9 + [b] * 5 + [c] * 2, select={"count": 10})
    assert Counter(item.label for item in study.stimuli) == {a: 4, b: 4, c: 2}


@pytest.mark.parametrize(
    ("task", "keys"),
    [
        ({"kind": "label", "foils": "runner_up"}, set(DIGITS.ids)),
        ({"kind": "image", "foils": "random", "options": 3, "question": None}, None),
        ({"kind": "yes_no", "foils": "random", "question": "A {label}?"}, {"yes", "no"}),
    ],
)
def test_a_catch_trial_looks_like_its_neighbours_and_has_a_right_answer(tmp_path, task, keys):
    stimuli = make_set(tmp_path / "set", DIGITS.ids, labels=DIGITS, side=28)
    folder = dr.init_study("bam-labels", tmp_path / "study", stimuli=stimuli)
    configure(folder, task=task)
    study = open_study(folder)
    for slot in range(10):
        trials = plan_trials(study, slot)
        assert len({(t.kind, len(t.options), len(t.images)) for t in trials}) == 1
        for trial in (t for t in trials if t.catch):
            right, label = trial.columns["true_label"], study.items[trial.stimulus].label
            assert right in trial.options
            assert right in (keys or {trial.stimulus})
            if trial.kind == "yes_no":
                assert (right == "yes") == (trial.prompt == label)
