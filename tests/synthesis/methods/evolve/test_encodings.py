import colorsys

import numpy as np
import pytest

from duckrabbit.synthesis.methods.evolve.cppn import INPUTS, MOST_NODES, Cppn, hsl_to_rgb
from duckrabbit.synthesis.methods.evolve.direct import Direct, polynomial


def test_polynomial_mutation_has_debs_distribution():
    steps = polynomial((np.arange(100_000) + 0.5) / 100_000)
    # Its density is 8 × (1 − |step|)^15 at index 15.
    assert np.abs(steps).mean() == pytest.approx(1 / 17, rel=1e-3)
    assert (steps > 0.1).mean() == pytest.approx(0.9**16 / 2, rel=1e-3)
    assert steps == pytest.approx(-steps[::-1])


@pytest.mark.parametrize(("generation", "rate"), [(1, 0.1), (1000, 0.05), (2999, 0.025)])
def test_the_direct_rate_halves_every_thousand_generations(generation, rate):
    parent = np.full((200, 200, 3), 128, np.uint8)
    child = Direct((3, 200, 200)).mutate(parent, np.random.default_rng(0), generation)
    assert (parent == 128).all()
    # Three steps in a hundred are too small to reach another grey level.
    assert (child != parent).mean() == pytest.approx(0.97 * rate, rel=0.06)


def test_hsl_agrees_with_the_standard_library():
    hue, saturation, lightness = np.random.default_rng(0).random((3, 200), np.float32)
    expected = list(map(colorsys.hls_to_rgb, hue, lightness, saturation))
    assert (
        pytest.approx(np.array(expected), abs=1e-5) == hsl_to_rgb(hue - 1, saturation, lightness).T
    )


def test_a_hand_made_network_draws_its_formula():
    genome = np.zeros((7, 8), np.float32)
    genome[4, [0, 3, -1]] = 5, 1, 0  # sin(5x + 1)
    genome[5, [2, -1]] = 2, 2  # A Gaussian of twice the radius.
    genome[6, [1, 4, 5, -1]] = 0.3, 0.5, 0.5, 3  # Their clipped sum with y.
    y, x = np.meshgrid(np.linspace(-1, 1, 9), np.linspace(-1, 1, 13), indexing="ij")
    total = 0.3 * y + np.sin(5 * x + 1) / 2 + np.exp(-4 * (x * x + y * y)) - 0.5
    assert Cppn((1, 9, 13)).draw(genome) == pytest.approx((total.clip(-1, 1) + 1) * 127.5, abs=0.51)


@pytest.mark.parametrize("channels", [1, 3])
def test_topology_grows_and_stays_feed_forward(channels):
    cppn, random = Cppn((channels, 6, 8)), np.random.default_rng(0)
    genome = cppn.create(random)
    sizes, activations = set(), set()
    for generation in range(1500):
        before, child = genome.copy(), cppn.mutate(genome, random, generation)
        assert (genome == before).all()
        assert not np.triu(child[:, :-1]).any()
        assert not child[:INPUTS].any()
        assert cppn.draw(child).shape == ((6, 8) if channels == 1 else (6, 8, 3))
        genome = max(child, genome, key=len)
        sizes.add(len(child))
        activations.update(child[INPUTS:, -1])
    assert max(sizes) == MOST_NODES
    assert activations == {0, 1, 2, 3}
