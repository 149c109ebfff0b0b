"""Which trial list the next person gets.

Slot s belongs to cell s mod the number of cells. A slot is held for good by whoever finished it
and is usable, and on lease by whoever is still answering. Any other slot is issued again, so that
dropping out neither unbalances the cells nor leaves stimuli unseen.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple


class Holder(NamedTuple):
    participant: str
    slot: int
    lease_until: float | None
    """None for a slot that is held for good."""


def places(cells: int, wanted: int) -> list[int]:
    """Return how many of the people wanted belong to each cell."""
    return [len(range(cell, wanted, cells)) for cell in range(cells)]


def free_slot(holders: Sequence[Holder], cells: int, wanted: int | None) -> int | None:
    """Return the lowest free slot of the emptiest cell, or None if every place is held."""
    filled = Counter(holder.slot % cells for holder in holders)
    for_good = Counter(holder.slot % cells for holder in holders if holder.lease_until is None)
    room = [c for c in range(cells) if wanted is None or filled[c] < places(cells, wanted)[c]]
    if not room:
        return None
    cell = min(room, key=lambda c: (filled[c], for_good[c]))
    held = {holder.slot for holder in holders}
    return next(slot for slot in count(cell, cells) if slot not in held)


def idlest_lease(holders: Sequence[Holder], cells: int, wanted: int) -> Holder | None:
    """Return the lease that is likeliest to be abandoned, in a cell that still lacks people."""
    for_good = Counter(holder.slot % cells for holder in holders if holder.lease_until is None)
    lacking = {c for c, room in enumerate(places(cells, wanted)) if for_good[c] < room}
    leases = [h for h in holders if h.lease_until is not None and h.slot % cells in lacking]
    return min(leases, key=lambda holder: holder.lease_until or 0, default=None)
