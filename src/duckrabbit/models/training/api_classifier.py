"""`train_classifier`: train a classifier of the user's own categories."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.files import new_folder, require_free_folder
from duckrabbit.core.io.temporary import output_path
from duckrabbit.core.progress import Progress, silent
from duckrabbit.models.base.device import choose_device
from duckrabbit.models.io.folder import save_model
from duckrabbit.models.training.fit.network_choice import NetworkChoice, fit_network
from duckrabbit.models.training.holdout import class_figures, hold_out, image_counts, without_copies
from duckrabbit.models.training.image_folders import (
    ClassListing,
    list_classes,
    read_images,
    recorded_folder,
    training_shape,
)
from duckrabbit.models.training.result import TrainingResult
from duckrabbit.models.training.run import data_hash, training_run
from duckrabbit.stimuli.convert import Size
from duckrabbit.stimuli.image_source import ImageSource
from duckrabbit.stimuli.images import Images


def train_classifier(
    images: ImageSource,
    out: str | Path | None = None,
    *,
    architecture: str | None = None,
    backbone: str | None = None,
    backbone_size: int | None = None,
    size: Size = None,
    test: "ImageSource | None" = None,
    test_share: float = 0.2,
    mirror: bool = False,
    effort: float = 1.0,
    seed: int = 0,
    device: str = "auto",
    resume: str | Path | None = None,
    progress: Progress = silent,
) -> TrainingResult:
    """Train a small network from scratch, or a linear probe on a pretrained backbone.

    The model is tested on held-out images. Nothing is fitted to these or chosen by them, and
    near-copies of training images do not count. If a run is stopped, the same call resumes it.

    Args:
        images: A folder that holds one folder for each class, or `{label: batch}`, where a batch
            is an array, a tensor or a list of images.
        out: The new model's folder. Without it, the model lasts until Python exits, unless you
            `save` it.
        architecture: The network to train from scratch: "resnet" (the default), "vgg", "cornet",
            "lenet", "convnet", "strided", "vit", "mlp" or "logistic".
        backbone: A timm network such as "timm/resnet18.a1_in1k". It stays frozen, and only a
            linear layer on its features is fitted.
        backbone_size: The side in pixels at which the backbone sees an image. By default it is
            the side that the backbone was trained at.
        size: The model's image size: a side in pixels, or "WIDTHxHEIGHT". By default it is the
            images' commonest size, up to 64 pixels or up to the backbone's side.
        test: Images to test on, in the same forms as `images`. Then none of `images` is held out.
        test_share: The share of each class that is held out, if there is no `test`.
        mirror: Whether to train on mirror images too. Use it if flipping keeps an image's class.
        effort: A factor on the length of training from scratch. 0.1 trains for a tenth as long.
        seed: The seed of the held-out images, the initial weights and the order of training.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        resume: The folder for checkpoints. By default it is `out` with ".resume" added.
        progress: A function that is called with a task's name, the units done and the total.

    Returns:
        A dict of figures on the held-out images, which also has the `model` and its `folder`:
        "accuracy", with its exact 95% interval from "accuracy_low" to "accuracy_high";
        "baseline_accuracy", that of always answering with the commonest class;
        "balanced_accuracy", the mean over the classes; "nll", in nats per image; "images", the
        number tested; and "copies_left_out".

    Example:
        >>> import numpy as np
        >>> import duckrabbit as dr
        >>> noise = np.random.default_rng(0).random((2, 20, 8, 8, 3)) / 2
        >>> images = {"red": noise[0] + [0.5, 0, 0], "blue": noise[1] + [0, 0, 0.5]}
        >>> trained = dr.train_classifier(images, architecture="mlp", effort=0.05)
        >>> trained["accuracy"], trained["images"]
        (1.0, 8)
        >>> trained.model.probabilities(images["red"]).shape
        (20, 2)
    """
    choice = NetworkChoice(architecture, backbone, backbone_size, effort, mirror)
    out, chosen_device = output_path(out, "classifier"), choose_device(device)
    require_free_folder(out)
    data = _read_data(images, test, test_share, seed, size, choice.longest_side(), progress)
    training, tested = ~data.held_out, without_copies(data.images, data.held_out)

    settings = asdict(choice) | {
        "labels": data.labels,
        "images": data_hash(data.images, data.classes, data.held_out),
    }
    with training_run(out, settings, seed, "classifier", resume) as run:
        one_hot = np.eye(len(data.labels), dtype=np.float32)[data.classes[training]]
        model, card = fit_network(
            choice,
            data.labels,
            data.images[training],
            one_hot,
            chosen_device,
            progress,
            run.checkpoints,
        )
        commonest = int(np.bincount(data.classes[training]).argmax())
        probs = model.probabilities(data.images[tested])
        figures = class_figures(probs, data.classes[tested], commonest)
        figures |= image_counts(data.held_out, tested)
        card["test"] = figures
        card["training"] = {
            "folder": recorded_folder(images),
            "test_folder": None if test is None else recorded_folder(test),
            "images": int(training.sum()),
            "seed": seed,
            **run.record(chosen_device),
        }
        with new_folder(out) as scratch:
            save_model(scratch, model, card)
            listed = "".join(f"{data.recorded_names[row]}\n" for row in np.flatnonzero(tested))
            (scratch / "held_out.txt").write_text(listed, encoding="utf-8")
    return TrainingResult(figures, out)


@dataclass(frozen=True)
class _Data:
    """The training and test images together. `classes` holds indices into `labels`."""

    labels: list[str]
    images: Images
    classes: NDArray[np.intp]
    held_out: NDArray[np.bool_]
    recorded_names: list[str]


def _read_data(
    images: ImageSource,
    test: "ImageSource | None",
    test_share: float,
    seed: int,
    size: Size,
    longest_side: int,
    progress: Progress,
) -> _Data:
    """Check the classes and choose the held-out images. Then read the images, which is slow."""
    with ExitStack() as stack:
        main = stack.enter_context(list_classes(images, "images"))
        labels, listings = _distinct_labels(main), [main]
        held_out = hold_out(main.labels, test_share, seed)
        if test is not None:
            extra = stack.enter_context(list_classes(test, "test"))
            if unknown := sorted(set(extra.labels) - set(labels)):
                raise UserError(
                    f"{extra.folder} has the class '{unknown[0]}', but {main.folder} does not. "
                    f"{suggest(unknown[0], labels)}"
                )
            listings.append(extra)
            held_out = np.repeat([False, True], [len(main.paths), len(extra.paths)])
        paths = [path for listing in listings for path in listing.paths]
        all_images = read_images(paths, training_shape(main.folder, size, longest_side), progress)
    classes = np.array([labels.index(label) for listing in listings for label in listing.labels])
    names = [name for listing in listings for name in listing.recorded_names]
    return _Data(labels, all_images, classes, held_out, names)


def _distinct_labels(listing: ClassListing) -> list[str]:
    """Return the distinct labels in the order of the model's outputs, with 2 before 10."""
    labels, counts = np.unique(listing.labels, return_counts=True)
    if len(labels) < 2:
        raise UserError(
            f"{listing.folder} holds one class, '{labels[0]}'. Give two classes or more."
        )
    if counts.min() < 2:
        raise UserError(
            f"The class '{labels[counts.argmin()]}' in {listing.folder} has one image. Add more, "
            "or leave the class out."
        )
    return sorted(labels.tolist(), key=lambda label: label.zfill(9) if label.isdecimal() else label)
