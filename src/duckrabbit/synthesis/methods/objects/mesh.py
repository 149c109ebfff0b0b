"""A mesh with one texture, in which every point of the surface has a place of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import trimesh
import xatlas  # type: ignore[import-not-found, unused-ignore]
from PIL import Image
from scipy import ndimage

from duckrabbit.stimuli.images import Images
from duckrabbit.synthesis.methods.objects.raster import Floats, Fragments, Indices, rasterise

# Faces that meet at a sharper angle, in degrees, keep an edge between them when lit.
_CREASE = 35


class Part(NamedTuple):
    """Triangles, and a function that gives the colour, RGB in [0, 1], of fragments of them."""

    vertices: Floats
    faces: Indices
    paint: Callable[[Fragments], Floats]


@dataclass(frozen=True)
class Mesh:
    """`corners` and `normals` are (faces, 3, 3), `uv` is (faces, 3, 2) from the top left."""

    corners: Floats
    normals: Floats
    uv: Floats
    texture: Images


def assemble(parts: Sequence[Part], side: int) -> Mesh:
    """Unwrap the parts into one atlas, and bake their colours into it.

    A file's own layout is not kept: it may mirror, tile or spread over several images, and then
    one texel would have to serve several places.
    """
    corners = np.concatenate([part.vertices[part.faces] for part in parts])
    unit = unit_sphere(corners)
    points, faces = np.unique(unit.reshape(-1, 3).round(6), axis=0, return_inverse=True)
    faces = faces.reshape(-1, 3)
    uv = _unwrap(points, faces, side)
    texels = rasterise(uv * side, np.ones(faces.shape), side, side)
    colours, start = np.full((side * side, 3), np.nan), 0
    for part in parts:
        own = (texels.faces >= start) & (texels.faces < start + len(part.faces))
        fragments = Fragments(texels.pixels[own], texels.faces[own] - start, texels.weights[own])
        colours[fragments.pixels] = part.paint(fragments)
        start += len(part.faces)
    image = colours.reshape(side, side, 3)
    # Sampling reaches past the edge of a chart, so the gaps take the nearest colour.
    nearest: Any = ndimage.distance_transform_edt(
        np.isnan(image[..., 0]), return_distances=False, return_indices=True
    )
    texture = (image[tuple(nearest)].clip(0, 1) * 255).round().astype(np.uint8)
    return Mesh(corners, _normals(points, faces), uv, texture)


def unit_sphere(corners: Floats) -> Floats:
    """Centre the corners, and scale them to fill the unit sphere."""
    centred = corners - (corners.min((0, 1)) + corners.max((0, 1))) / 2
    scaled: Floats = centred / np.linalg.norm(centred, axis=2).max()
    return scaled


def exported(mesh: Mesh) -> dict[str, bytes]:
    """Return object.glb, and object.obj with object.mtl and texture.png, in the mesh's units."""
    table = np.concatenate([mesh.corners, mesh.normals, mesh.uv], 2).reshape(-1, 8)
    table, faces = np.unique(table, axis=0, return_inverse=True)
    image, uv = Image.fromarray(mesh.texture), table[:, 6:] * [1, -1] + [0, 1]
    library: Any = trimesh  # Its materials and exporters have no types.

    def textured(material: Any) -> Any:
        visual = library.visual.TextureVisuals(uv, material)
        return trimesh.Trimesh(
            table[:, :3], faces.reshape(-1, 3), None, table[:, 3:6], visual=visual, process=False
        )

    matte = library.visual.material.PBRMaterial(
        baseColorTexture=image, metallicFactor=0, roughnessFactor=1
    )
    glb = textured(matte).export(file_type="glb", include_normals=True)
    plain = library.visual.material.SimpleMaterial(
        image, diffuse=[255] * 4, specular=[0, 0, 0, 255], name="texture"
    )
    text, files = library.exchange.obj.export_obj(
        textured(plain), include_normals=True, return_texture=True, mtl_name="object.mtl"
    )
    return {"object.glb": glb, "object.obj": text.encode(), **files}


def _unwrap(points: Floats, faces: Indices, side: int) -> Floats:
    atlas, packing = xatlas.Atlas(), xatlas.PackOptions()
    # Enlarged, since xatlas ignores faces under a fixed area.
    atlas.add_mesh((100 * points).astype(np.float32), faces.astype(np.uint32))
    packing.resolution, packing.padding = side, 2
    atlas.generate(pack_options=packing)
    _, indices, uv = atlas[0]
    return np.asarray(uv[indices], np.float64)


def _normals(points: Floats, faces: Indices) -> Floats:
    a, b, c = points[faces.T]
    flat = np.cross(a - c, b - c)
    summed = np.zeros_like(points)
    np.add.at(summed, faces, flat[:, None])
    flat, smooth = _unit(flat)[:, None], _unit(summed)[faces]
    gentle = (flat * smooth).sum(2, keepdims=True) > np.cos(np.radians(_CREASE))
    return np.where(gentle, smooth, flat)


def _unit(vectors: Floats) -> Floats:
    length = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.where(length > 0, vectors / length.clip(1e-300), [0.0, 0.0, 1.0])
