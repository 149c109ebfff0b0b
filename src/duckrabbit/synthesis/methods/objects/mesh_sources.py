"""The meshes that `object` starts from, in the role that source images have for other methods."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.models.base.classifier import Classifier, to_images, to_pixels
from duckrabbit.stimuli.images import Images
from duckrabbit.synthesis.base.job import is_large
from duckrabbit.synthesis.base.source_images import SourceImages
from duckrabbit.synthesis.methods.objects.builtin_meshes import IMAGENET_CLASSES, SHAPES
from duckrabbit.synthesis.methods.objects.eot import TexturedObject
from duckrabbit.synthesis.methods.objects.mesh import Mesh, Part, assemble
from duckrabbit.synthesis.methods.objects.mesh_io import read_parts
from duckrabbit.synthesis.methods.objects.render import POSE_SIZE, mesh_camera, render


class Meshes(SourceImages):
    """Built-in shapes and mesh files, by name. The image of a mesh is its front view."""

    def __init__(self, given: Sequence[str], model: Classifier) -> None:
        self._parts: dict[str, list[Part]] = {}
        for name_or_path in given:
            name = Path(name_or_path).name
            if name in self._parts:
                raise UserError(f"Two meshes are named {name}. Give each once, or rename one.")
            self._parts[name] = _load_parts(name_or_path)
        self.mesh = cache(self._assemble)
        super().__init__(list(self._parts), self._front_view, model)

    def textured_object(self, name: str, *, upright: bool = False) -> TexturedObject:
        """Return a mesh's original texture and its camera."""
        mesh = self.mesh(name)
        texture = to_pixels(mesh.texture[None])[0]
        return TexturedObject(texture, mesh_camera(mesh, upright=upright), is_3d=True)

    def true_label(self, name: str) -> str:
        """Return the class of a built-in shape, or the class that a file is named after, if any."""
        known = {IMAGENET_CLASSES.get(name, name), Path(name).stem} & set(self._model.labels.ids)
        return min(known, default="")

    def _assemble(self, name: str) -> Mesh:
        return assemble(self._parts[name], 512 if is_large(self._model.shape) else 128)

    def _front_view(self, name: str) -> Images:
        original, shape = self.textured_object(name), self._model.shape
        views = original.views(np.zeros((1, POSE_SIZE)), shape)
        image: Images = to_images(render(original.texture, views, shape))[0]
        return image


def _load_parts(name_or_path: str) -> list[Part]:
    if name_or_path in SHAPES:
        return SHAPES[name_or_path]()
    if not Path(name_or_path).is_file():
        raise UserError(
            f"The mesh '{name_or_path}' is neither a file nor a built-in shape. "
            f"{suggest(name_or_path, SHAPES)}"
        )
    return read_parts(Path(name_or_path))
