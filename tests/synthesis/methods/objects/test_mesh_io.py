from codecs import BOM_UTF8

import numpy as np
import pytest
import trimesh
from PIL import Image

import duckrabbit as dr
from duckrabbit.models.base.classifier import to_pixels
from duckrabbit.synthesis.methods.objects.builtin_meshes import SHAPES
from duckrabbit.synthesis.methods.objects.mesh import assemble, export_files
from duckrabbit.synthesis.methods.objects.mesh_io import read_parts
from duckrabbit.synthesis.methods.objects.render import POSE_SIZE, mesh_camera, render

SQUARE = "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\n"
TEXTURED = f"mtllib a.mtl\nusemtl a\n{SQUARE}vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nf 1/1 2/2 3/3 4/4\n"
RED, GREEN, BLUE, WHITE = [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]


def render_mesh(mesh, pose=(0,) * POSE_SIZE):
    view = mesh_camera(mesh)(np.array(pose), 3, 48, 48)
    return render(to_pixels(mesh.texture[None])[0], [view], (3, 48, 48))[0], view.gain


def quarter_colours(path):
    """The colours of the front view: top left, top right, bottom left, bottom right."""
    pixels, gain = render_mesh(assemble(read_parts(path), 64))
    return (pixels / gain)[:, [18, 18, 30, 30], [18, 30, 18, 30]].T.numpy()


@pytest.fixture
def square(tmp_path):
    image = np.uint8([[RED, GREEN], [BLUE, WHITE]]).repeat(8, 0).repeat(8, 1) * 255
    Image.fromarray(image).save(tmp_path / "my skin.png")
    (tmp_path / "a.mtl").write_text("newmtl a\nKd 0.8 0.8 0.8\nmap_Kd my skin.png\n")
    (tmp_path / "a.obj").write_text(TEXTURED)
    return tmp_path / "a.obj"


@pytest.mark.parametrize("form", ["obj", "windows", "glb", "gltf"])
def test_a_texture_keeps_its_way_up(square, form):
    if form == "windows":
        for path in (square, square.with_suffix(".mtl")):
            path.write_bytes(BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    elif form != "obj":
        mesh, square = trimesh.load(square), square.with_name(f"model.{form}")
        mesh.visual.material.diffuse = [255] * 4
        files = mesh.export(file_type=form)
        for name, content in (files if form == "gltf" else {"model.glb": files}).items():
            square.with_name(name).write_bytes(content)
    assert quarter_colours(square) == pytest.approx(np.array([RED, GREEN, BLUE, WHITE]), abs=0.03)


def test_plain_materials_vertex_colours_and_no_colours(tmp_path):
    path, faces = tmp_path / "a.obj", "f 1 2 3\nf 1 3 4\n"
    (tmp_path / "a.mtl").write_text("newmtl r\nKd 1 0 0\nnewmtl b\nKd 0 0 1\n")
    for text, expected in [
        (f"mtllib a.mtl\n{SQUARE}usemtl r\nf 1 2 3\nusemtl b\nf 1 3 4\n", [BLUE, RED]),
        (SQUARE.replace(" 0\n", " 0 0 1 0\n") + faces, [GREEN, GREEN]),
        (SQUARE + faces, [[0.7] * 3] * 2),
    ]:
        path.write_text(text)
        assert quarter_colours(path)[[0, 3]] == pytest.approx(np.array(expected), abs=0.02)


def test_the_parts_of_a_scene_stand_where_it_puts_them(tmp_path):
    scene = trimesh.Scene()
    for x, colour in ((-0.5, RED), (0.5, BLUE)):
        box = trimesh.creation.box((1, 2, 0.1))
        box.visual.vertex_colors = np.uint8([*colour, 1]) * 255
        scene.add_geometry(box, transform=trimesh.transformations.translation_matrix((x, 0, 0)))
    scene.export(tmp_path / "a.glb")
    assert quarter_colours(tmp_path / "a.glb") == pytest.approx(np.array([RED, BLUE] * 2), abs=0.02)


@pytest.mark.parametrize("name", ["object.glb", "object.obj"])
def test_an_exported_mesh_looks_the_same_when_read_again(tmp_path, name):
    mesh = assemble(SHAPES["barrel"](), 256)
    for file, content in export_files(mesh).items():
        (tmp_path / file).write_bytes(content)
    again, pose = assemble(read_parts(tmp_path / name), 256), np.linspace(-0.5, 0.5, POSE_SIZE)
    assert np.ptp(again.corners, axis=(0, 1)) == pytest.approx([1.6, 1.8, 1.6], abs=0.01)
    assert (render_mesh(again, pose)[0] - render_mesh(mesh, pose)[0]).abs().mean() < 0.015


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("my skin.png", None, "needs my skin.png"),
        ("my skin.png", b"no image", "needs my skin.png"),
        ("a.mtl", None, "needs a.mtl"),
        ("a.obj", b"", "no surface"),
        ("a.obj", SQUARE.encode(), "no surface"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "no surface"),
        ("a.obj", b"v 0 0 0\nf 1 2 9\n", "Cannot read"),
        ("a.glb", b"glTF but cut short", "Cannot read"),
        ("a.stl", b"solid", "not a mesh file"),
    ],
)
def test_a_bad_mesh_is_named(square, file, content, message):
    path = square.with_name(file)
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(dr.UserError, match=message):
        read_parts(path if path.suffix in (".glb", ".stl") else square)
