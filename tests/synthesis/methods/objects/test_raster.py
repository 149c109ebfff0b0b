import numpy as np
import pytest

from duckrabbit.synthesis.methods.objects import raster
from duckrabbit.synthesis.methods.objects.raster import rasterise


@pytest.mark.parametrize("pixels_per_group", [2_000_000, 40])
def test_the_rasteriser_agrees_with_casting_a_ray_through_each_pixel(pixels_per_group, monkeypatch):
    monkeypatch.setattr(raster, "_PIXELS_PER_GROUP", pixels_per_group)
    random = np.random.default_rng(0)
    flat, depths = random.uniform(-4, 18, (9, 3, 2)), random.uniform(1, 5, (9, 3))
    solid = np.concatenate([flat * depths[..., None], depths[..., None]], 2)
    expected = {}
    for row, column in np.ndindex(12, 15):
        # The ray is a positive mix of the corners of each triangle that it hits.
        mixes = np.array([np.linalg.solve(t.T, [column + 0.5, row + 0.5, 1]) for t in solid])
        if len(hit := np.flatnonzero((mixes >= 0).all(1))):
            face = hit[mixes[hit].sum(1).argmax()]
            expected[row * 15 + column] = [face, *mixes[face] / mixes[face].sum()]
    drawn = rasterise(flat, depths, 12, 15)
    assert drawn.pixels.tolist() == list(expected)
    assert np.c_[drawn.faces, drawn.weights] == pytest.approx(np.array(list(expected.values())))


def test_shared_edges_leave_no_cracks_and_nothing_drawn_is_no_error():
    square = np.array([[[0, 0], [8, 0], [8, 8]], [[0, 0], [0, 8], [8, 8]], [[1, 1]] * 3], float)
    assert len(rasterise(square, np.ones((3, 3)), 8, 8).pixels) == 64
    assert len(rasterise(square + 20, np.ones((3, 3)), 8, 8).pixels) == 0
