"""Choosing the slot, and so the trial list, that the next participant gets.

Slot s belongs to cell s mod the number of cells. A usable participant holds their slot
permanently, and one who is still answering holds it on a lease. Every other slot is given out
again, so that dropouts neither unbalance the cells nor leave stimuli unseen.

Throughout, `cells` is the number of cells, and `wanted` the number of usable participants that
the study needs in all.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple


class SlotHolder(NamedTuple):
    """A participant who holds a slot at the moment."""

    participant: str
    slot: int
    lease_until: float | None
    """In seconds since 1970. None if the slot is held permanently."""


def cell_sizes(cells: int, wanted: int) -> list[int]:
    """Divide the participants among the cells. The first cells get any that are left over."""
    return [len(range(cell, wanted, cells)) for cell in range(cells)]


def free_slot(holders: Sequence[SlotHolder], cells: int, wanted: int | None) -> int | None:
    """Return the lowest free slot of the emptiest cell, or None if the study is full.

    Among equally full cells, the one with the fewest permanent holders is chosen.
    """
    held, permanent = Counter(holder.slot % cells for holder in holders), _permanent(holders, cells)
    open_cells = [
        cell
        for cell in range(cells)
        if wanted is None or held[cell] < cell_sizes(cells, wanted)[cell]
    ]
    if not open_cells:
        return None
    emptiest = min(open_cells, key=lambda cell: (held[cell], permanent[cell]))
    taken = {holder.slot for holder in holders}
    return next(slot for slot in count(emptiest, cells) if slot not in taken)


def longest_idle(holders: Sequence[SlotHolder], cells: int, wanted: int) -> SlotHolder | None:
    """Return the lease holder who has been idle longest, among the cells that still need people."""
    permanent = _permanent(holders, cells)
    short = {cell for cell, size in enumerate(cell_sizes(cells, wanted)) if permanent[cell] < size}
    leases = [h for h in holders if h.lease_until is not None and h.slot % cells in short]
    return min(leases, key=lambda holder: holder.lease_until or 0, default=None)


def _permanent(holders: Sequence[SlotHolder], cells: int) -> Counter[int]:
    """Count the permanently held slots of each cell."""
    return Counter(holder.slot % cells for holder in holders if holder.lease_until is None)
