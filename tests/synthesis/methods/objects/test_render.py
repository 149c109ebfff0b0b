import numpy as np
import pytest
import torch
from scipy import stats

from duckrabbit.models.base.classifier import to_pixels
from duckrabbit.synthesis.methods.objects.mesh import assemble
from duckrabbit.synthesis.methods.objects.render import (
    POSE_SIZE,
    coverage,
    mesh_camera,
    photograph_camera,
    render,
)
from duckrabbit.synthesis.methods.objects.solids import ellipsoid


@pytest.fixture(scope="module")
def ball():
    """A ball whose red, green and blue at each point are that point's x, y and z."""
    return assemble([ellipsoid((1, 1, 1), lambda points: (points + 1) / 2)], 128)


def unlit(mesh, pose, **options):
    view = mesh_camera(mesh, **options)(pose, 3, 33, 33)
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


def test_a_pose_scales_a_photograph_about_its_centre():
    photograph, pose = torch.zeros(3, 40, 60), np.zeros(POSE_SIZE)
    photograph[:, 15:25, 25:35], pose[[0, 1]] = 1, 1
    shown = render(photograph, [photograph_camera(pose, 3, 40, 60)], (3, 40, 60))[0, 0, 8:32, 18:42]
    assert shown.sum() == pytest.approx(100 * 1.4**2, rel=0.02)
    torch.testing.assert_close(shown, shown.rot90(), atol=1e-4, rtol=0)
