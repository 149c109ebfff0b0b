"""Reading a user's mesh file (OBJ, glTF or GLB), with its colours."""

import warnings
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import trimesh
from PIL import Image
from scipy import ndimage
from trimesh.resolvers import FilePathResolver

from duckrabbit.core.errors import UserError
from duckrabbit.synthesis.methods.objects.mesh import Part
from duckrabbit.synthesis.methods.objects.raster import Floats

SUFFIXES = (".obj", ".gltf", ".glb")
MAX_FACES = 200_000
_GREY = np.full(3, 0.7)
_CURE = "Export it again from a 3D editor, as OBJ or as uncompressed glTF."


class _LinkedFiles(FilePathResolver):
    """Opens the material and image files that a mesh names, and lists those that are `unreadable`.

    trimesh ignores such files without a message, and the object would come out grey.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self.unreadable: list[str] = []

    def get(self, name: str) -> Any:
        try:
            content = super().get(unquote(name).replace("\\", "/"))
            if Path(name.strip()).suffix.lower() in Image.registered_extensions():
                with Image.open(BytesIO(content)) as image:
                    image.load()
        except Exception:
            self.unreadable.append(name.strip())
            raise
        return _normalised_text(content) if name.strip().lower().endswith(".mtl") else content


def read_parts(path: Path) -> list[Part]:
    """Read every triangle mesh of an OBJ, glTF or GLB file, in its place in the scene."""
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"{path} is not a mesh file, whose name ends in {', '.join(SUFFIXES)}.")
    linked = _LinkedFiles(path)
    try:
        with warnings.catch_warnings():
            # A damaged file provokes numerical warnings. The checks below name the real fault.
            warnings.simplefilter("ignore")
            scene: Any = trimesh.load(_read_content(path), path.suffix[1:].lower(), linked, "scene")
            meshes = [m for m in scene.dump() if isinstance(m, trimesh.Trimesh) and len(m.faces)]
            parts = [_to_part(mesh) for mesh in meshes]
            area = sum(mesh.area for mesh in meshes)
    except Exception as error:  # A bad file can make trimesh raise any kind of error.
        if not linked.unreadable:
            reason = f"{type(error).__name__}: {error}"
            raise UserError(f"Cannot read the mesh {path} ({reason}). {_CURE}") from None
    if linked.unreadable:
        raise UserError(
            f"{path} needs {linked.unreadable[0]}, which is missing or damaged. Put it in the "
            "mesh's folder, or export the mesh as one .glb file."
        )
    if not 0 < area < np.inf:
        raise UserError(f"{path} holds no surface to paint. {_CURE}")
    if (faces := sum(len(part.faces) for part in parts)) > MAX_FACES:
        raise UserError(
            f"{path} has {faces:,} triangles, and the limit is {MAX_FACES:,}. Simplify it in a "
            "3D editor: a view has far fewer pixels than that."
        )
    return parts


def _read_content(path: Path) -> BytesIO:
    content = path.read_bytes()
    return BytesIO(content if path.suffix.lower() == ".glb" else _normalised_text(content))


def _normalised_text(content: bytes) -> bytes:
    """Return the text as UTF-8, without indentation or a byte-order mark.

    trimesh skips a line that starts with either, and gives no message.
    """
    try:
        is_utf16 = content.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    return "\n".join(line.strip().replace("\t", " ") for line in text.splitlines()).encode()


def _to_part(mesh: Any) -> Part:
    """Paint a mesh from its texture, or else its vertex colours, or else its material's colour."""
    vertices, faces, visual = np.asarray(mesh.vertices), np.asarray(mesh.faces), mesh.visual
    material = getattr(visual, "material", None)
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    factor = getattr(material, "baseColorFactor", None)
    if image is not None and visual.uv is not None and len(visual.uv) == len(vertices):
        texels = np.asarray(image.convert("RGB")) / 255
        texels *= 1 if factor is None else _to_srgb(factor)
        uv = np.asarray(visual.uv)[faces]
        return Part(vertices, faces, lambda points: _sample_texture(texels, points.interpolate(uv)))
    by_vertex = getattr(visual, "vertex_attributes", {}).get("color")
    if by_vertex is not None or visual.kind == "vertex":
        given = np.asarray(visual.vertex_colors if by_vertex is None else by_vertex)
        corners = given[faces, :3] / (np.iinfo(given.dtype).max if given.dtype.kind == "u" else 1)
        return Part(vertices, faces, lambda points: points.interpolate(corners))
    colour = _GREY if factor is None else _to_srgb(factor)
    if "kd" in getattr(material, "kwargs", {}):
        colour = np.asarray(material.diffuse[:3]) / 255  # type: ignore[union-attr]
    return Part(vertices, faces, lambda points: colour)


def _to_srgb(factor: Any) -> Floats:
    """Convert the colour of a glTF material, which is linear and 0 to 255, to sRGB in [0, 1]."""
    linear: Floats = np.asarray(factor[:3]) / 255
    return np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)


def _sample_texture(texels: Floats, uv: Floats) -> Floats:
    """Sample a texture bilinearly at `uv`, (n, 2). The texture repeats, and v runs upward."""
    height, width, _ = texels.shape
    places = [(1 - uv[:, 1]) * height - 0.5, uv[:, 0] * width - 0.5]
    channels = np.moveaxis(texels, 2, 0)
    return np.stack(
        [ndimage.map_coordinates(c, places, order=1, mode="grid-wrap") for c in channels], 1
    )
