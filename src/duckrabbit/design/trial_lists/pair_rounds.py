"""The trial lists of a pair study, which grow while it runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from duckrabbit.core.seeds import derive_seed, stream
from duckrabbit.design.conditions.items import Item
from duckrabbit.design.conditions.stimulus_selection import Unit
from duckrabbit.design.study import Study
from duckrabbit.design.trial_lists.builder import Dealer, Entry
from duckrabbit.design.trial_lists.sequence import pauses_of, plan_trials
from duckrabbit.design.trial_lists.trial import Trial
from duckrabbit.trials.columns import CONTROL, STEERED


@dataclass(frozen=True)
class TargetedStimulus:
    """A stimulus of round two, and the label that one person is meant to give it."""

    item: Item
    target: str
    control: bool


def targeted_stimuli(
    place: int, steered: Sequence[Item], controls: Sequence[Item]
) -> list[TargetedStimulus]:
    """Return round two for the first partner (0) or the second (1).

    A control's targets go by lot. The made-up people might by chance resemble the partners.
    """
    sides = ("target_a", "target_b")
    return [
        *(TargetedStimulus(item, item.facts[sides[place]], False) for item in steered),
        *(
            TargetedStimulus(i, i.facts[sides[(place + derive_seed(0, i.id)) % 2]], True)
            for i in controls
        ),
    ]


def opening_trials(study: Study, slot: int) -> tuple[list[Trial], int]:
    """Return the trials that a newcomer is dealt, and how many the sitting will have in all."""
    trials, pairs = plan_trials(study, slot), study.file.pairs
    if pairs is None or not pairs.one_sitting:
        return trials, len(trials)
    first = next_batch(trials, 0, pairs.batch) if pairs.batch else trials
    return first, len(trials) + pairs.stimuli + pairs.controls


def is_open(trial: Trial) -> bool:
    """Say whether another stimulus may take this planned trial's place."""
    return not (trial.catch or trial.practice)


def next_batch(plan: Sequence[Trial], dealt: int, size: int) -> list[Trial]:
    """Return the planned trials after the first `dealt`, of which `size` are open."""
    rest = list(plan[dealt:])
    places = [place for place, trial in enumerate(rest) if is_open(trial)]
    return rest[: places[size]] if size < len(places) else rest


def with_stimuli(
    study: Study, slot: int, batch: Sequence[Trial], chosen: Sequence[Item]
) -> list[Trial]:
    """Put the chosen stimuli, shuffled, into the open places of a planned batch."""
    random = stream(study.file.seed, "batch", slot, batch[0].number)
    dealer = Dealer(study, slot, 0, random)
    entries = iter([_entry(study, chosen[index]) for index in random.permutation(len(chosen))])
    return [dealer.trial(t.number, next(entries), t.pause) if is_open(t) else t for t in batch]


def round_two(
    study: Study, slot: int, dealt: int, partner: str, aimed: Sequence[TargetedStimulus]
) -> list[Trial]:
    """Return one person's second round, with the controls shuffled in among the steered."""
    random = stream(study.file.seed, "round two", slot)
    dealer = Dealer(study, slot, 0, random)
    mixed = [aimed[index] for index in random.permutation(len(aimed))]
    entries = [_entry(study, each.item) for each in mixed]
    pauses = pauses_of(entries, study.file.order.break_every)
    trials = []
    for place, each in enumerate(mixed):
        trial = dealer.trial(dealt + 1 + place, entries[place], pauses[place] if place else "block")
        # Two models made this image, so there is no one machine to agree with.
        own = {"partner": partner, "assigned_target": each.target, "machine_label": ""}
        own["condition"] = CONTROL if each.control else STEERED
        trials.append(replace(trial, columns={**trial.columns, **own, "round": 2}))
    return trials


def with_partner(trials: Sequence[Trial], participant: str, partner: str) -> list[Trial]:
    """Give round one the partner that came later, and one of each image's two targets by lot.

    Nothing steered these answers, so their targeted ratio shows what no steering looks like.
    """
    both = sorted((participant, partner))

    def completed(trial: Trial) -> Trial:
        columns = trial.columns
        if columns.get("round") != 1 or not is_open(trial):
            return trial
        first = (derive_seed(0, *both, trial.stimulus) + both.index(participant)) % 2
        target = columns.get("target_a" if first else "target_b", "")
        own = {"partner": partner, "assigned_target": target if "target_b" in columns else ""}
        return replace(trial, columns={**columns, **own})

    return [completed(trial) for trial in trials]


def _entry(study: Study, item: Item) -> Entry:
    return Entry(study.conditions[0], Unit((item,)))
