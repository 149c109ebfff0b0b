"""The task that the base model was trained for, which alignment should not make it forget."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from duckrabbit.alignment.data.images import read_images
from duckrabbit.core.errors import UserError
from duckrabbit.core.labels import Labels
from duckrabbit.core.progress import Progress
from duckrabbit.core.seeds import stream
from duckrabbit.datasets.mnist import DIGITS, LabelledImages, read_mnist
from duckrabbit.datasets.sample import sample_digits
from duckrabbit.models.base.class_names import label_of_folder
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.load import DIGIT_SHAPE
from duckrabbit.stimuli.convert import list_images

MOST_TESTED, _MOST_READ = 2000, 10_000


@dataclass(frozen=True)
class Original:
    """`replay` is mixed into the fitting, in a shuffled order; `test` never is."""

    name: str
    replay: LabelledImages
    test: LabelledImages


def read_original(
    folder: Path | None, model: Classifier, labels: Labels, progress: Progress
) -> Original | None:
    """Read MNIST's files or LABEL/NAME images. With no folder, digit models get a sample."""
    digits = model.shape == DIGIT_SHAPE and labels.ids == DIGITS
    if folder is None:
        name = "MNIST training digits, which the base model may have seen"
        return _divided(name, sample_digits()) if digits else None
    if folder.is_dir() and any(folder.rglob("t10k-images*")):
        if not digits:
            raise UserError(f"{folder} holds MNIST, but {model.name} is no model of its digits.")
        train, test = (_shuffled(read_mnist(folder, part)) for part in ("train", "test"))
        return Original("MNIST test digits", train, _part(test, slice(MOST_TESTED)))
    known = {name: label_of_folder(name, labels) for name in list_images(folder)}
    names = [name for name, label in known.items() if label]
    if len(names) < 10:
        raise UserError(
            f"{folder} has {len(names)} images in folders named after the model's classes, and "
            f"needs 10. Lay them out as {labels.names[0]}/NAME.jpg."
        )
    names = [names[n] for n in stream(0, "original").permutation(len(names))[:_MOST_READ]]
    images = read_images([str(folder / name) for name in names], model, progress)
    classes = np.array([labels.ids.index(known[name]) for name in names])
    return _divided(f"images of {folder.name}", LabelledImages(images, classes))


def _divided(name: str, whole: LabelledImages) -> Original:
    mixed, tested = _shuffled(whole), len(whole.classes) // 5
    return Original(name, _part(mixed, slice(tested, None)), _part(mixed, slice(tested)))


def _shuffled(whole: LabelledImages) -> LabelledImages:
    return _part(whole, stream(0, "original").permutation(len(whole.classes)))


def _part(whole: LabelledImages, rows: slice | NDArray[np.int64]) -> LabelledImages:
    return LabelledImages(whole.images[rows], whole.classes[rows])
