"""Slots are given out so that the cells end equal, whoever drops out."""

import random
from collections import Counter

import pytest

from duckrabbit.collect.db.slots import SlotHolder, cell_sizes, free_slot, longest_idle


def test_the_emptiest_cell_gets_its_lowest_free_slot():
    held = [SlotHolder("", slot, None) for slot in (0, 1, 2, 3, 5, 7)]
    assert free_slot(held, 3, None) == 6
    assert free_slot([*held, SlotHolder("", 6, 9.0)], 3, None) == 4
    assert free_slot(held, 3, 6) is None
    assert cell_sizes(3, 7) == [3, 2, 2]


def test_only_a_lease_in_a_cell_that_still_needs_people_is_taken_over():
    held = [
        SlotHolder("done", 0, None),
        SlotHolder("spare", 2, 1.0),
        SlotHolder("idle", 1, 2.0),
        SlotHolder("busy", 3, 9.0),
    ]
    assert longest_idle(held, 2, 2).participant == "idle"
    assert longest_idle([*held, SlotHolder("done too", 1, None)], 2, 2) is None


@pytest.mark.parametrize("seed", range(20))
def test_whoever_drops_out_every_slot_ends_up_held_once(seed):
    rng = random.Random(seed)
    cells, wanted = rng.randint(1, 6), rng.randint(1, 60)
    done, active = [], []
    while len(done) < wanted:
        slot = free_slot(done + active, cells, wanted)
        if slot is not None and (not active or rng.random() < 0.6):
            active.append(SlotHolder("", slot, 1.0))
            continue
        leaver = active.pop(rng.randrange(len(active)))
        if rng.random() > (0.7 if leaver.slot % cells == 0 else 0.1):
            done.append(leaver._replace(lease_until=None))
    assert sorted(holder.slot for holder in done) == list(range(wanted))
    sizes = Counter(holder.slot % cells for holder in done).values()
    assert max(sizes) - min(sizes) <= 1
