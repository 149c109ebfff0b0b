"""The paper's rule for choosing two features, without its table of all pairs."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# The most pairs whose saliency is held in memory at once.
_MOST_PAIRS = 2_000_000
# A table of this many features a side takes less time than a sort.
_FEW = 16
_ROUNDING = 1e-6


def most_salient_pair(alpha: Floats, beta: Floats, free: Mask) -> Indices:
    """Return, for each row, the two free features that maximise (αp + αq) × |βp + βq|.

    `alpha` is the gradient of the target's logit and `beta` that of the others' sum, both
    (n, features). A pair counts only if αp + αq > 0 and βp + βq < 0. A row without such a pair
    gets (−1, −1).
    """
    # In double precision, the product of two tiny gradients does not vanish.
    rise, fall = (np.where(free, values, -np.inf).astype(float) for values in (alpha, -beta))
    kept = _may_beat_a_guess(rise, fall)
    if len(many := np.flatnonzero(np.count_nonzero(kept, 1) > _FEW)):
        kept[many] &= _two_pareto_layers(rise[many], fall[many])
    candidates, counts = _listed(kept)
    listed = np.arange(len(kept))[:, None], candidates
    rise, fall = rise[listed], fall[listed]
    rise[np.arange(rise.shape[1]) >= counts[:, None]] = -np.inf
    return np.concatenate(
        [_search(rise[rows], fall[rows], candidates[rows]) for rows in _groups(counts)]
    )


def most_salient_pairs(alpha: Floats, beta: Floats, free: Mask, count: int) -> Indices:
    """Apply the rule `count` times, each time to the features left. Return (count, n, 2)."""
    if count == 1:
        return most_salient_pair(alpha, beta, free)[None]
    pairs = np.full((count, len(alpha), 2), -1)
    for row, allowed in enumerate(map(np.flatnonzero, free)):
        short = allowed[_shortlist(alpha[row, allowed], -beta[row, allowed], 2 * count)]
        listed, left = (alpha[None, row, short], beta[None, row, short]), np.ones(len(short), bool)
        for number in range(min(count, len(short) // 2)):
            pair = most_salient_pair(*listed, left[None])[0]
            if pair[0] < 0:
                break
            pairs[number, row], left[pair] = short[pair], False
    return pairs


def _shortlist(rise: Floats, fall: Floats, depth: int) -> Indices:
    """Return the features, less most of those that `depth` others match or beat on both numbers."""
    order = np.argsort(-rise)
    kept, start = order[:depth], depth
    while start < len(order):
        block, bar = order[start : 2 * start], np.partition(fall[kept], -depth)[-depth]
        kept, start = np.concatenate([kept, block[fall[block] > bar]]), 2 * start
    return kept


def _may_beat_a_guess(rise: Doubles, fall: Doubles) -> Mask:
    """Pair a strong feature with its best partner, and mark those that might do as well.

    If the guess has the sums (u, d), then sums (U, D) with as large a product have U/u + D/d ≥ 2,
    since no mean is below the geometric one. That test adds up over the two members.
    """
    rows = np.arange(len(rise))
    strong = rows, (rise + fall).argmax(1)
    up, down = (np.maximum(values + values[strong][:, None], 0) for values in (rise, fall))
    up[strong] = 0
    partner = rows, (up * down).argmax(1)
    guessed = (up[partner] * down[partner] > 0)[:, None]
    u, d = (np.where(guessed, sums[partner][:, None], 1) for sums in (up, down))
    share = rise / u + fall / d
    # With no guess, a pair must still have positive sums.
    kept: Mask = share > (2 * guessed - _ROUNDING) - share.max(1, keepdims=True)
    return kept


def _two_pareto_layers(rise: Doubles, fall: Doubles) -> Mask:
    """Mark the features that can be in a best pair.

    Two others match or beat any deeper feature on both numbers, and one of those two is not its
    partner, so it can take its place.
    """
    order = np.arange(len(rise))[:, None], np.argsort(-rise, axis=1)
    left, kept = fall[order], np.zeros(fall.shape, bool)
    for _ in range(2):
        layer = left > -np.inf
        layer[:, 1:] = left[:, 1:] > np.maximum.accumulate(left, 1)[:, :-1]
        left[layer] = -np.inf
        kept |= layer
    kept[order] = kept.copy()
    return kept


def _listed(kept: Mask) -> tuple[Indices, Indices]:
    """Return the marked places, first in each row, and their count."""
    rows, columns = np.divmod(np.flatnonzero(kept), kept.shape[1])
    counts = np.bincount(rows, minlength=len(kept))
    places = np.zeros((len(kept), max(2, counts.max())), np.intp)
    places[np.arange(places.shape[1]) < counts[:, None]] = columns
    return places, counts


def _groups(counts: Indices) -> list[slice]:
    size = max(1, _MOST_PAIRS // max(2, int(counts.max())) ** 2)
    return [slice(start, start + size) for start in range(0, len(counts), size)]


def _search(rise: Doubles, fall: Doubles, candidates: Indices) -> Indices:
    """Try every pair of candidates. Opposed gradients leave many, so go by strips of the table."""
    count, width = rise.shape
    rows, best, pairs = np.arange(count), np.zeros(count), np.full((count, 2), -1)
    strip = max(1, _MOST_PAIRS // (count * width))
    for start in range(0, width, strip):
        up, down = (
            np.maximum(values[:, start : start + strip, None] + values[:, None, start:], 0)
            for values in (rise, fall)
        )
        saliency = up * down
        diagonal = np.arange(saliency.shape[1])
        saliency[:, diagonal, diagonal] = 0
        p, q = np.divmod(saliency.reshape(count, -1).argmax(1), width - start)
        better = saliency[rows, p, q] > best
        best[better] = saliency[rows, p, q][better]
        pairs[better] = candidates[rows[:, None], start + np.stack([p, q], 1)][better]
    return pairs
