"""The meshes of a run, standing in for source images."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.models.base.classifier import Classifier, to_images, to_pixels
from duckrabbit.stimuli.images import Images
from duckrabbit.synthesis.base.source_images import SourceImages
from duckrabbit.synthesis.methods.objects.builtin_meshes import IMAGENET_CLASSES, SHAPES
from duckrabbit.synthesis.methods.objects.eot import Subject
from duckrabbit.synthesis.methods.objects.mesh import Mesh, Part, assemble
from duckrabbit.synthesis.methods.objects.mesh_io import read_parts
from duckrabbit.synthesis.methods.objects.render import POSE_SIZE, orbit, render
from duckrabbit.synthesis.methods.search import is_large


class Meshes(SourceImages):
    """Meshes by name. As an image, each is its front view."""

    def __init__(self, given: Sequence[str], model: Classifier) -> None:
        self._parts: dict[str, list[Part]] = {}
        for text in given:
            name = Path(text).name
            if name in self._parts:
                raise UserError(f"Two meshes are named {name}. Give each once, or rename one.")
            self._parts[name] = _parts_of(text)
        self.mesh = cache(self._assemble)
        super().__init__(list(self._parts), self._front_view, model)

    def subject(self, name: str, *, upright: bool = False) -> Subject:
        mesh = self.mesh(name)
        return Subject(to_pixels(mesh.texture[None])[0], orbit(mesh, upright=upright), solid=True)

    def true_label(self, name: str) -> str:
        """Return what a built-in shape is, if the model knows that, or else nothing."""
        known = {IMAGENET_CLASSES.get(name, name), Path(name).stem} & set(self._model.labels.ids)
        return min(known, default="")

    def _assemble(self, name: str) -> Mesh:
        return assemble(self._parts[name], 512 if is_large(self._model.shape) else 128)

    def _front_view(self, name: str) -> Images:
        subject, shape = self.subject(name), self._model.shape
        views = subject.views(np.zeros((1, POSE_SIZE)), shape)
        image: Images = to_images(render(subject.texture, views, shape))[0]
        return image


def _parts_of(text: str) -> list[Part]:
    if text in SHAPES:
        return SHAPES[text]()
    if not Path(text).is_file():
        raise UserError(
            f"The mesh '{text}' is neither a file nor a built-in shape. {suggest(text, SHAPES)}"
        )
    return read_parts(Path(text))
