import numpy as np
import pytest
import trimesh
from scipy import ndimage, sparse
from scipy.spatial import KDTree

import duckrabbit as dr
from duckrabbit.synthesis.methods.objects.mesh import assemble
from duckrabbit.synthesis.methods.objects.solids import ellipsoid
from duckrabbit.synthesis.methods.objects.unwrap import MARGIN, unwrap

SIDE = 128


def arrays(mesh):
    return np.asarray(mesh.vertices), np.asarray(mesh.faces)


def ball():
    return arrays(trimesh.creation.icosphere(2))


def rough_ball():
    points, faces = arrays(trimesh.creation.icosphere(3))
    return points * np.random.default_rng(0).normal(1, 0.03, (len(points), 1)), faces


def ball_wound_both_ways():
    points, faces = ball()
    return points, np.where(np.arange(len(faces))[:, None] % 3, faces, faces[:, ::-1])


def spiral_ramp(rise=0.02):
    """Three turns, all facing up, so that one projection would put them on top of each other."""
    angle = np.linspace(0, 6 * np.pi, 100).repeat(2)
    radius = np.tile([0.5, 1], 100)
    points = np.stack([radius * np.cos(angle), rise * angle, radius * np.sin(angle)], 1)
    return points, np.arange(198)[:, None] + [0, 1, 2]


def three_pages_on_one_spine():
    points = np.array([[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 0, 0.1], [-1, 0, 0]], float)
    return points, np.array([[0, 1, 2], [0, 1, 3], [1, 0, 4]])


def loose_triangles(count=60):
    points = np.random.default_rng(0).uniform(-1, 1, (3 * count, 3))
    return points, np.arange(3 * count).reshape(-1, 3)


MESHES = {
    "ball": ball,
    "rough ball": rough_ball,
    "ball wound both ways": ball_wound_both_ways,
    "box": lambda: arrays(trimesh.creation.box((1, 2, 3))),
    "torus": lambda: arrays(trimesh.creation.torus(1, 0.3, 16, 8)),
    "spiral ramp": spiral_ramp,
    "flat spiral": lambda: spiral_ramp(rise=0),
    "three pages on one spine": three_pages_on_one_spine,
    "loose triangles": loose_triangles,
    "one triangle": lambda: loose_triangles(1),
}


def faces_over(uv, places):
    """Count the faces that contain each place, by solving for its barycentric coordinates."""
    to_weights = np.linalg.inv(np.concatenate([uv, np.ones((len(uv), 3, 1))], 2))
    return sum((np.c_[places, np.ones(len(places))] @ each > 0).all(1) for each in to_weights)


def charts(faces, uv):
    """Return each face's chart: faces are joined where they give a point the same place."""
    _, corners = np.unique(np.c_[faces.ravel(), uv.reshape(-1, 2)], axis=0, return_inverse=True)
    uses = sparse.csr_array((np.ones(len(corners)), (np.arange(len(corners)) // 3, corners)))
    return sparse.csgraph.connected_components(uses @ uses.T)[1]


def areas(corners):
    edges = corners[:, 1:] - corners[:, :1]
    return np.sqrt(np.linalg.det(edges @ edges.transpose(0, 2, 1))) / 2


@pytest.mark.parametrize("name", MESHES)
def test_every_face_has_a_place_of_its_own_with_a_margin(name):
    points, faces = MESHES[name]()
    uv = unwrap(points, faces, SIDE)
    assert 0 < uv.min() < uv.max() < 1
    assert faces_over(uv, np.random.default_rng(0).uniform(0, 1, (4000, 2))).max() == 1
    chart = charts(faces, uv).repeat(3)
    near = KDTree(SIDE * uv.reshape(-1, 2)).query_pairs(MARGIN - 1e-6, output_type="ndarray")
    assert (chart[near[:, 0]] == chart[near[:, 1]]).all()
    # No face gets far fewer texels for its area than the mesh as a whole does.
    density = areas(uv) / areas(points[faces])
    assert density.min() > 0.2 * areas(uv).sum() / areas(points[faces]).sum()


@pytest.mark.parametrize("name", ["ball", "ball wound both ways", "box"])
def test_a_simple_solid_has_six_charts_that_fill_half_of_the_texture(name):
    points, faces = MESHES[name]()
    uv = unwrap(points, faces, SIDE)
    assert len(set(charts(faces, uv))) == 6
    assert areas(uv).sum() > 0.45


def test_the_two_sides_of_a_face_share_a_place_and_a_face_without_area_has_none():
    points, faces = ball()
    uv = unwrap(points, np.concatenate([faces, faces[:, ::-1], [[0, 0, 1]]]), SIDE)
    front, back = np.split(uv[:-1], 2)
    assert np.array_equal(front, back[:, ::-1])
    assert areas(front).sum() > 0.45
    assert not uv[-1].any()


def test_more_charts_than_texels_still_do_not_overlap():
    uv = unwrap(*loose_triangles(300), 16)
    assert 0 < uv.min() < uv.max() < 1
    assert faces_over(uv, np.random.default_rng(0).uniform(0, 1, (4000, 2))).max() == 1


def test_a_part_smaller_than_a_texel_keeps_its_colour():
    mesh = assemble([ellipsoid((1, 1, 1), (0, 0, 1)), ellipsoid((0.004,) * 3, (1, 0, 0))], 64)
    is_small = np.abs(mesh.corners).max((1, 2)) < 0.01
    column, row = (64 * mesh.uv.mean(1) - 0.5).T
    red = ndimage.map_coordinates(mesh.texture[..., 0] / 255, [row, column], order=1)
    assert red == pytest.approx(is_small.astype(float), abs=0.01)


def test_a_mesh_without_width_is_refused():
    with pytest.raises(dr.UserError, match="too thin"):
        unwrap(np.array([[0.0, 0, 0], [1, 0, 0], [2, 0, 0]]), np.array([[0, 1, 2]]), SIDE)
