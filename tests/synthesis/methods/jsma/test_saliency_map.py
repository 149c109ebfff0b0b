import tracemalloc

import numpy as np
import pytest

from duckrabbit.synthesis.methods.jsma import saliency_map
from duckrabbit.synthesis.methods.jsma.saliency_map import most_salient_pair, most_salient_pairs


def saliency(alpha, beta, p, q):
    """The paper's table, for any indices p and q."""
    up, down = alpha[p].astype(float) + alpha[q], beta[p].astype(float) + beta[q]
    return np.where((up > 0) & (down < 0) & (p != q), -up * down, 0)


def gradients(kind, size):
    random = np.random.default_rng(0)
    alpha, noise = random.normal(size=(2, *size)).astype(np.float32)
    return {
        "independent": (alpha, noise),
        "aligned": (alpha, -alpha),
        "opposed": (alpha, alpha - np.float32(0.3)),
        "nearly opposed": (alpha, alpha + noise / 20),
        "ties": (alpha.round(), noise.round()),
        "tiny": (alpha * np.float32(1e-30), noise * np.float32(1e-30)),
        "hopeless": (alpha, alpha),
    }[kind]


@pytest.mark.parametrize("most_pairs", [2_000_000, 150])
@pytest.mark.parametrize(
    "kind", ["independent", "aligned", "opposed", "nearly opposed", "ties", "tiny", "hopeless"]
)
def test_the_pair_is_the_best_of_the_whole_table(kind, most_pairs, monkeypatch):
    monkeypatch.setattr(saliency_map, "_MOST_PAIRS", most_pairs)
    alpha, beta = gradients(kind, (40, 60))
    # The first rows have no free feature, or hardly any.
    free = np.random.default_rng(1).random(alpha.shape) < np.linspace(0, 1, 40)[:, None] ** 2
    found = most_salient_pair(alpha, beta, free)
    for a, b, allowed, (p, q) in zip(alpha, beta, free, found, strict=True):
        every = np.flatnonzero(allowed)
        best = saliency(a, b, every[:, None], every).max(initial=0)
        if best == 0:
            assert (p, q) == (-1, -1)
        else:
            assert allowed[[p, q]].all()
            assert saliency(a, b, p, q) == best
    assert (found >= 0).any() == (kind != "hopeless")


@pytest.mark.parametrize("kind", ["independent", "aligned", "nearly opposed", "hopeless"])
def test_several_pairs_are_the_rule_applied_again_to_what_is_left(kind):
    alpha, beta = gradients(kind, (6, 300))
    free = np.arange(300) < np.array([0, 1, 7, 100, 300, 300])[:, None]
    for found in most_salient_pairs(alpha, beta, free.copy(), 5):
        assert (np.sort(found) == np.sort(most_salient_pair(alpha, beta, free))).all()
        free[np.flatnonzero(found[:, 0] >= 0)[:, None], found[found[:, 0] >= 0]] = False


def test_the_best_pair_need_not_hold_a_feature_that_is_salient_alone():
    alpha = np.array([[9, -1, 1, 1]], np.float32)
    beta = np.array([[1, -9, -0.1, -0.1]], np.float32)
    assert set(most_salient_pair(alpha, beta, np.ones((1, 4), bool))[0]) == {0, 1}


def test_at_imagenet_size_no_pair_beats_it():
    alpha, beta = gradients("independent", (1, 3 * 224 * 224))
    ((p, q),) = most_salient_pair(alpha, beta, np.ones(alpha.shape, bool))
    (alpha,), (beta,) = alpha, beta
    best = saliency(alpha, beta, p, q)
    # A product is at most the square of half the sum, so a better pair has a member this strong.
    strong = np.flatnonzero(alpha - beta >= np.sqrt(best) - 1e-3)
    assert best == max(saliency(alpha, beta, n, np.arange(len(alpha))).max() for n in strong)


def test_opposed_gradients_never_fill_the_memory():
    alpha, beta = gradients("opposed", (1, 8000))
    tracemalloc.start()
    ((p, q),) = most_salient_pair(alpha, beta, np.ones(alpha.shape, bool))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000**2 * 8 / 4
    # Here saliency is s × (0.6 − s) for s = αp + αq, which peaks at 0.09.
    assert saliency(alpha[0], beta[0], p, q) == pytest.approx(0.09, rel=1e-5)
