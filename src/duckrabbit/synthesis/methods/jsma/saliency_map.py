"""Find the most salient pair of features, without the paper's table of all pairs.

For one photograph that table would have 10¹⁰ pairs. Two exact filters first remove the
features that cannot be in a best pair, and only the rest are compared with each other.

Below, a feature's `rise` is α, by which it raises the target's logit, and its `fall` is −β, by
which it lowers the other logits. A pair's saliency is its summed rise times its summed fall.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# The most pairs whose saliency is held in memory at once.
_MOST_PAIRS = 2_000_000
# Up to this many candidates, comparing all pairs is faster than the second filter's sort.
_FEW_CANDIDATES = 16
# The first filter keeps the features that miss its bound by no more than this rounding error.
_ROUNDING = 1e-6


def most_salient_pair(alpha: Floats, beta: Floats, free: Mask) -> Indices:
    """Return, for each row, the two free features that maximise (αp + αq) × |βp + βq|.

    `alpha` is the gradient of the target's logit and `beta` that of the others' sum, both
    (n, features). A pair counts only if αp + αq > 0 and βp + βq < 0. A row without such a pair
    gets (−1, −1).
    """
    # In double precision, the product of two tiny gradients does not vanish.
    rise, fall = (np.where(free, values, -np.inf).astype(float) for values in (alpha, -beta))
    kept = _may_beat_a_good_pair(rise, fall)
    if len(many := np.flatnonzero(np.count_nonzero(kept, 1) > _FEW_CANDIDATES)):
        kept[many] &= _two_pareto_layers(rise[many], fall[many])
    candidates, counts = _candidate_lists(kept)
    at_candidates = np.arange(len(kept))[:, None], candidates
    rise, fall = rise[at_candidates], fall[at_candidates]
    rise[np.arange(rise.shape[1]) >= counts[:, None]] = -np.inf
    return np.concatenate(
        [
            _best_of_all_pairs(rise[rows], fall[rows], candidates[rows])
            for rows in _row_groups(counts)
        ]
    )


def most_salient_pairs(alpha: Floats, beta: Floats, free: Mask, count: int) -> Indices:
    """Apply `most_salient_pair` `count` times, each time to the features not yet chosen.

    Return (count, n, 2), with −1 where a row has no more pairs.
    """
    if count == 1:
        return most_salient_pair(alpha, beta, free)[None]
    pairs = np.full((count, len(alpha), 2), -1)
    for row, allowed in enumerate(map(np.flatnonzero, free)):
        short = allowed[_shortlist(alpha[row, allowed], -beta[row, allowed], 2 * count)]
        gradients = alpha[None, row, short], beta[None, row, short]
        unused = np.ones(len(short), bool)
        for number in range(min(count, len(short) // 2)):
            pair = most_salient_pair(*gradients, unused[None])[0]
            if pair[0] < 0:
                break
            pairs[number, row], unused[pair] = short[pair], False
    return pairs


def _shortlist(rise: Floats, fall: Floats, depth: int) -> Indices:
    """Return the indices of the features that may be among the first `depth` to be chosen.

    A feature is not needed if `depth` others match or beat it in both rise and fall. Going through
    the features from the largest rise down, in blocks of doubling size, removes most such ones.
    """
    order = np.argsort(-rise)
    kept, start = order[:depth], depth
    while start < len(order):
        block, least_fall = order[start : 2 * start], np.partition(fall[kept], -depth)[-depth]
        kept, start = np.concatenate([kept, block[fall[block] > least_fall]]), 2 * start
    return kept


def _may_beat_a_good_pair(rise: Doubles, fall: Doubles) -> Mask:
    """The first filter: mark the features that could be in a pair as salient as a known good one.

    The good pair is a strong feature and its best partner, with summed rise u and summed fall d.
    A pair with the sums U and D, and U × D ≥ u × d, has U/u + D/d ≥ 2, because the arithmetic mean
    is never below the geometric mean. Each feature adds its own share to that total, so a feature
    is ruled out if it stays below 2 even together with the largest share.
    """
    rows = np.arange(len(rise))
    strong = rows, (rise + fall).argmax(1)
    up, down = (np.maximum(values + values[strong][:, None], 0) for values in (rise, fall))
    up[strong] = 0
    partner = rows, (up * down).argmax(1)
    has_pair = (up[partner] * down[partner] > 0)[:, None]
    u, d = (np.where(has_pair, sums[partner][:, None], 1) for sums in (up, down))
    share = rise / u + fall / d
    # In a row where no good pair was found, the bound is 0: both sums must still be positive.
    kept: Mask = share > (2 * has_pair - _ROUNDING) - share.max(1, keepdims=True)
    return kept


def _two_pareto_layers(rise: Doubles, fall: Doubles) -> Mask:
    """The second filter: mark the first two Pareto layers of (rise, fall).

    A feature in a deeper layer is matched or beaten in both numbers by at least two others. One of
    those two is not its partner, and could replace it in the pair without loss.
    """
    order = np.arange(len(rise))[:, None], np.argsort(-rise, axis=1)
    remaining, kept = fall[order], np.zeros(fall.shape, bool)
    for _ in range(2):
        layer = remaining > -np.inf
        layer[:, 1:] = remaining[:, 1:] > np.maximum.accumulate(remaining, 1)[:, :-1]
        remaining[layer] = -np.inf
        kept |= layer
    kept[order] = kept.copy()
    return kept


def _candidate_lists(kept: Mask) -> tuple[Indices, Indices]:
    """Return each row's marked columns, padded with zeros to one length, and how many there are."""
    rows, columns = np.divmod(np.flatnonzero(kept), kept.shape[1])
    counts = np.bincount(rows, minlength=len(kept))
    candidates = np.zeros((len(kept), max(2, counts.max())), np.intp)
    candidates[np.arange(candidates.shape[1]) < counts[:, None]] = columns
    return candidates, counts


def _row_groups(counts: Indices) -> list[slice]:
    """Split the rows into groups whose tables of pairs fit in memory together."""
    size = max(1, _MOST_PAIRS // max(2, int(counts.max())) ** 2)
    return [slice(start, start + size) for start in range(0, len(counts), size)]


def _best_of_all_pairs(rise: Doubles, fall: Doubles, candidates: Indices) -> Indices:
    """Return each row's best pair of candidates, (n, 2), or (−1, −1) if none is salient.

    Where a larger rise goes with a smaller fall, the filters remove little. So the table is
    computed in strips of bounded size.
    """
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
