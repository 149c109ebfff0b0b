import numpy as np
import pytest

from duckrabbit.stimuli.measures import count_strokes, nearest_distance


def test_strokes_join_at_corners_and_need_half_brightness():
    images = np.zeros((3, 4, 4), np.uint8)
    images[0, [0, 1], [0, 1]] = 255
    images[1, 0, :3] = 255, 127, 128
    assert count_strokes(images).tolist() == [1, 2, 0]


def test_nearest_distance_matches_a_loop():
    random = np.random.default_rng(0)
    images, others = (random.integers(256, size=(n, 5, 5), dtype=np.uint8) for n in (4, 2500))
    expected = [np.sqrt(((image / 255 - others / 255) ** 2).mean((1, 2))).min() for image in images]
    assert nearest_distance(images, others) == pytest.approx(expected, abs=1e-5)
