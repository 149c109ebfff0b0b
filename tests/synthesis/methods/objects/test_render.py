import numpy as np
import pytest
import torch
from scipy import stats

from duckrabbit.models.base.classifier import to_pixels
from duckrabbit.synthesis.methods.objects import raster
from duckrabbit.synthesis.methods.objects.cielab import lab_distance, to_lab
from duckrabbit.synthesis.methods.objects.mesh import assemble
from duckrabbit.synthesis.methods.objects.raster import rasterise
from duckrabbit.synthesis.methods.objects.render import POSE_SIZE, coverage, orbit, render, tilt
from duckrabbit.synthesis.methods.objects.solids import ellipsoid


@pytest.fixture(scope="module")
def ball():
    """Its colour at each point is that point's place."""
    return assemble([ellipsoid((1, 1, 1), lambda points: (points + 1) / 2)], 128)


@pytest.mark.parametrize("fragments", [2_000_000, 40])
def test_the_rasteriser_agrees_with_casting_a_ray_through_each_pixel(fragments, monkeypatch):
    monkeypatch.setattr(raster, "_FRAGMENTS", fragments)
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


def unlit(mesh, pose, **options):
    view = orbit(mesh, **options)(pose, 3, 33, 33)
    return render(to_pixels(mesh.texture[None])[0], [view], (3, 33, 33))[0] / view.gain, view


def test_the_front_view_has_x_to_the_right_y_up_and_the_size_that_perspective_gives(ball):
    colours, view = unlit(ball, np.zeros(POSE_SIZE))
    assert colours[:, 16, 16].tolist() == pytest.approx([0.5, 0.5, 1], abs=0.02)
    assert colours[0, 16, 28] > 0.8
    assert colours[1, 4, 16] > 0.8
    radius = np.tan(np.arcsin(1 / 2.75)) / np.tan(np.radians(24)) / 2
    assert coverage([view], (3, 33, 33)).mean() == pytest.approx(np.pi * radius**2, rel=0.03)


def test_poses_see_every_side_equally_unless_upright(ball):
    poses = np.random.default_rng(0).uniform(-1, 1, (120, POSE_SIZE))
    poses[:, [3, 4]], poses[:, 9] = 0, -1
    facing = np.array([unlit(ball, pose)[0][:, 16, 16].numpy() for pose in poses])
    # On a sphere, each coordinate of a uniformly drawn point is itself uniform.
    assert min(stats.kstest(axis, "uniform").pvalue for axis in facing.T) > 0.01
    heights = [unlit(ball, pose, upright=True)[0][1, 16, 16] for pose in poses[:20]]
    assert 0.23 < min(heights) < max(heights) < 0.77


def test_a_flat_pose_scales_the_photograph_about_its_centre():
    photograph, pose = torch.zeros(3, 40, 60), np.zeros(POSE_SIZE)
    photograph[:, 15:25, 25:35], pose[[0, 1]] = 1, 1
    shown = render(photograph, [tilt(pose, 3, 40, 60)], (3, 40, 60))[0, 0, 8:32, 18:42]
    assert shown.sum() == pytest.approx(100 * 1.4**2, rel=0.02)
    torch.testing.assert_close(shown, shown.rot90(), atol=1e-4, rtol=0)


def test_lab_has_the_standard_values_and_a_gradient_at_black():
    colours = torch.tensor([[1.0, 0, 0], [0, 0, 1], [1, 1, 1], [0, 0, 0]])[..., None, None]
    expected = [[53.24, 80.09, 67.20], [32.30, 79.19, -107.86], [100, 0, 0], [0, 0, 0]]
    assert to_lab(colours).flatten(1).numpy() == pytest.approx(np.array(expected), abs=0.02)
    pixels, covered = torch.zeros(2, 1, 2, 2), torch.tensor([[1.0, 1], [0, 0]]).expand(2, 2, 2)
    pixels[0, 0, 0] = 1
    distance = lab_distance(pixels.requires_grad_(), torch.zeros(2, 1, 2, 2), covered)
    assert distance.tolist() == pytest.approx([100, 0], abs=0.01)
    assert torch.autograd.grad(distance.sum(), pixels)[0].isfinite().all()
