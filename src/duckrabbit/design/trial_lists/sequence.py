"""Each participant's trial list, from the study's seed and their place in the queue."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from duckrabbit.core.seeds import derive_seed, stream
from duckrabbit.design.conditions.condition import Condition
from duckrabbit.design.conditions.stimulus_selection import Unit, grouped, targets_of
from duckrabbit.design.study import Study
from duckrabbit.design.trial_lists.builder import Dealer, Entry, ring
from duckrabbit.design.trial_lists.trial import Pause, Trial

__all__ = ["Trial", "plan_trials"]
# A repeat waits for this many other trials, where its block has them.
_REPEAT_GAP = 3


def plan_trials(study: Study, slot: int) -> list[Trial]:
    """Return the list of slot number `slot`, counted from 0.

    Slots take turns among `study.cells`. Within a cell, they take successive stretches of one
    shuffled ring of the stimuli, so no two differ by more than one in how often they are dealt.
    """
    turn, cell = divmod(slot, len(study.cells))
    random = stream(study.file.seed, "slot", slot)
    conditions = [c for c in study.conditions if c.cell == study.cells[cell]]
    blocks = grouped(conditions, lambda condition: condition.block)
    entries = [
        entry
        for index in _block_order(study.file.order.blocks, len(blocks), turn, random)
        for entry in _block(study, blocks[index], turn, random)
    ]
    entries = _practice(study, entries, random) + _with_catch_trials(study, entries, random)
    dealer = Dealer(study, slot, turn, random)
    pauses = pauses_of(entries, study.file.order.break_every)
    return [
        dealer.trial(number, entry, pause)
        for number, (entry, pause) in enumerate(zip(entries, pauses, strict=True), 1)
    ]


def _block_order(order: str, count: int, turn: int, random: np.random.Generator) -> Sequence[int]:
    if order == "listed":
        return range(count)
    if order == "shuffled":
        return [int(index) for index in random.permutation(count)]
    # A Williams square: each block is equally often in each place and after each other block.
    # An odd number of blocks needs every row backwards too.
    row = [
        (turn + (-(step // 2) if step % 2 == 0 else step // 2 + 1)) % count for step in range(count)
    ]
    return row[::-1] if count % 2 and turn // count % 2 else row


def _block(
    study: Study, conditions: Sequence[Condition], turn: int, random: np.random.Generator
) -> list[Entry]:
    # Partners are not known yet, and are to be compared on the same images.
    pairs = study.file.pairs
    entries = [
        Entry(c, c.units[index], index)
        for c in conditions
        for index in _dealt(study, c, 0 if pairs else turn)
    ]
    if study.file.order.shuffle:
        entries = [entries[index] for index in random.permutation(len(entries))]
    if pairs and pairs.batch:
        # The rest will give way to chosen stimuli, so the first batch is the same for everybody.
        shared = set(_balanced(conditions[0], entries)[: pairs.batch])
        entries.sort(key=lambda entry: entry.rank not in shared)
    for condition in conditions:
        own = [entry for entry in entries if entry.condition is condition and not entry.repeat]
        # Early trials are preferred only as far as it takes to leave room for the gap.
        early = max(condition.trials.repeats, len(own) - _REPEAT_GAP)
        for index in random.choice(early, condition.trials.repeats, replace=False):
            soonest = min(entries.index(own[index]) + 1 + _REPEAT_GAP, len(entries))
            place = random.integers(soonest, len(entries), endpoint=True)
            entries.insert(place, replace(own[index], repeat=True))
    return entries


def _dealt(study: Study, condition: Condition, turn: int) -> list[int]:
    """Conditions that split the same stimuli start evenly far apart on the ring."""
    size, sharing = len(condition.units), study.sharing(condition)
    stride = max(study.per_participant(other) for other in sharing)
    start = turn * stride + sharing.index(condition) * (size // len(sharing))
    stretch = (start + np.arange(study.per_participant(condition))) % size
    return sorted(ring(study.file.seed, size)[stretch].tolist())


def _balanced(condition: Condition, entries: Sequence[Entry]) -> list[int]:
    """Order the entries' ranks so that any first few are spread over the targets."""
    ranks = sorted((entry.rank for entry in entries), key=lambda rank: derive_seed(0, rank))
    groups = grouped(ranks, lambda rank: targets_of(condition.units[rank]))
    return [rank for lap in zip_longest(*groups) for rank in lap if rank is not None]


def _with_catch_trials(
    study: Study, entries: Sequence[Entry], random: np.random.Generator
) -> list[Entry]:
    """Put one at random into each of as many equal parts; it takes its neighbour's task."""
    count, mixed = study.file.catch.count, list(entries)
    if not count:
        return mixed
    hosts = np.array([n for n, entry in enumerate(entries) if entry.condition.takes_catch_trials])
    neighbours = [
        random.choice(part if len(part) else hosts) for part in np.array_split(hosts, count)
    ]
    chosen = random.choice(len(study.catch), count, replace=False)
    for place, index in sorted(zip(neighbours, chosen, strict=True), reverse=True):
        entry = Entry(entries[place].condition, Unit((study.catch[index],)), catch=True)
        mixed.insert(place + random.integers(2), entry)
    return mixed


def _practice(study: Study, entries: Sequence[Entry], random: np.random.Generator) -> list[Entry]:
    """Practise the first block's task, if possible on images that will not come again."""
    if not (count := study.file.practice.count):
        return []
    condition, coming = entries[0].condition, {entry.unit.first.id for entry in entries}
    units = [Unit((item,)) for item in study.practice] or condition.units
    shuffled = [units[index] for index in random.permutation(len(units))]
    shuffled.sort(key=lambda unit: unit.first.id in coming)
    return [Entry(condition, unit, n, practice=True) for n, unit in enumerate(shuffled[:count])]


def pauses_of(entries: Sequence[Entry], break_every: int | None) -> list[Pause]:
    """Return the page of text, if any, that comes before each entry."""
    pauses: list[Pause] = []
    since = 0
    for before, entry in zip([None, *entries], entries, strict=False):
        pause: Pause = ""
        if before is None:
            pause = "practice" if entry.practice else ""
        elif before.practice != entry.practice:
            pause = "main"
        elif before.condition.block != entry.condition.block:
            pause = "block"
        elif since == break_every and not entry.practice:
            pause = "break"
        since = 1 if pause else since + 1
        pauses.append(pause)
    return pauses
