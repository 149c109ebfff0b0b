"""A triangle mesh with one texture: building it from coloured parts, and exporting it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import trimesh
from PIL import Image
from scipy import ndimage

from duckrabbit.stimuli.images import Images
from duckrabbit.synthesis.methods.objects.raster import Floats, Fragments, Indices, rasterise
from duckrabbit.synthesis.methods.objects.unwrap import unwrap

# A face that leans further than this from the faces around it is shaded flat, so edges stay sharp.
_CREASE_DEGREES = 35


class Part(NamedTuple):
    """One coloured piece of an object.

    `vertices` is (n, 3), and `faces` (faces, 3) indexes it. `paint` takes points on the faces and
    returns their RGB colours in [0, 1]: (points, 3), or (3,) for one colour all over.
    """

    vertices: Floats
    faces: Indices
    paint: Callable[[Fragments], Floats]


@dataclass(frozen=True)
class Mesh:
    """Triangles, with a texture in which every point of the surface has its own place.

    `corners` and their `normals` are (faces, 3, 3). `uv` is (faces, 3, 2): each corner's place in
    the texture, from (0, 0) at the top left to (1, 1). `texture` is 8-bit RGB, (side, side, 3).
    """

    corners: Floats
    normals: Floats
    uv: Floats
    texture: Images


def assemble(parts: Sequence[Part], side: int) -> Mesh:
    """Join the parts into one mesh, and paint their colours into a texture of `side` × `side`.

    The texture layout of a mesh file is not kept. It may be mirrored or tiled, or spread over
    several images, and then the attack could not change one place without changing another.
    """
    corners = np.concatenate([part.vertices[part.faces] for part in parts])
    # Corners at the same place become one point, since many files do not connect their faces.
    rounded = fit_to_unit_sphere(corners).reshape(-1, 3).round(6)
    points, faces = np.unique(rounded, axis=0, return_inverse=True)
    faces = faces.reshape(-1, 3)
    uv = unwrap(points, faces, side)
    return Mesh(corners, _corner_normals(points, faces), uv, _paint_texture(parts, uv, side))


def fit_to_unit_sphere(corners: Floats) -> Floats:
    """Centre the corners, and scale them so that the furthest is at a distance of 1."""
    centred = corners - (corners.min((0, 1)) + corners.max((0, 1))) / 2
    scaled: Floats = centred / np.linalg.norm(centred, axis=2).max()
    return scaled


def export_files(mesh: Mesh) -> dict[str, bytes]:
    """Return the content of object.glb, object.obj, object.mtl and texture.png, by file name.

    The mesh keeps the units and the position that it came with.
    """
    vertices = np.concatenate([mesh.corners, mesh.normals, mesh.uv], 2).reshape(-1, 8)
    vertices, faces = np.unique(vertices, axis=0, return_inverse=True)
    positions, normals = vertices[:, :3], vertices[:, 3:6]
    # trimesh counts v from the bottom of the image.
    image, uv = Image.fromarray(mesh.texture), vertices[:, 6:] * [1, -1] + [0, 1]
    untyped: Any = trimesh  # Its materials and exporters have no type annotations.

    def textured(material: Any) -> Any:
        visual = untyped.visual.TextureVisuals(uv, material)
        return trimesh.Trimesh(
            positions, faces.reshape(-1, 3), vertex_normals=normals, visual=visual, process=False
        )

    glb_material = untyped.visual.material.PBRMaterial(
        baseColorTexture=image, metallicFactor=0, roughnessFactor=1
    )
    glb = textured(glb_material).export(file_type="glb", include_normals=True)
    obj_material = untyped.visual.material.SimpleMaterial(
        image, diffuse=[255] * 4, specular=[0, 0, 0, 255], name="texture"
    )
    obj, material_files = untyped.exchange.obj.export_obj(
        textured(obj_material), include_normals=True, return_texture=True, mtl_name="object.mtl"
    )
    return {"object.glb": glb, "object.obj": obj.encode(), **material_files}


def _paint_texture(parts: Sequence[Part], uv: Floats, side: int) -> Images:
    """Give each texel the colour of the point of the surface that lies on it."""
    colours = np.full((side * side, 3), np.nan)
    texel_centres = rasterise(uv * side, np.ones(uv.shape[:2]), side, side)
    # A small piece of surface may miss the centre of every texel, so face centres are painted too.
    for points in (_face_centres(uv, side), texel_centres):
        first_face = 0
        for part in parts:
            faces = points.faces - first_face
            own = (faces >= 0) & (faces < len(part.faces))
            on_part = Fragments(points.pixels[own], faces[own], points.weights[own])
            colours[on_part.pixels] = part.paint(on_part)
            first_face += len(part.faces)
    image = colours.reshape(side, side, 3)
    # Bilinear sampling reads past the edge of a chart, so an empty texel takes the nearest colour.
    nearest: Any = ndimage.distance_transform_edt(
        np.isnan(image[..., 0]), return_distances=False, return_indices=True
    )
    texture: Images = (image[tuple(nearest)].clip(0, 1) * 255).round().astype(np.uint8)
    return texture


def _face_centres(uv: Floats, side: int) -> Fragments:
    """Return the centre of each face that has a place in the texture, and the texel under it."""
    faces = np.flatnonzero(uv.any((1, 2)))
    column, row = (uv[faces].mean(1) * side).astype(np.intp).T
    return Fragments(row * side + column, faces, np.full((len(faces), 3), 1 / 3))


def _corner_normals(points: Floats, faces: Indices) -> Floats:
    """Return a unit normal for each corner, (faces, 3, 3): smooth, except at a crease."""
    a, b, c = points[faces.T]
    face_normals = np.cross(a - c, b - c)
    around_points = np.zeros_like(points)
    np.add.at(around_points, faces, face_normals[:, None])
    flat, smooth = _unit_vectors(face_normals)[:, None], _unit_vectors(around_points)[faces]
    is_smooth = (flat * smooth).sum(2, keepdims=True) > np.cos(np.radians(_CREASE_DEGREES))
    return np.where(is_smooth, smooth, flat)


def _unit_vectors(vectors: Floats) -> Floats:
    length = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.where(length > 0, vectors / length.clip(1e-300), [0.0, 0.0, 1.0])
