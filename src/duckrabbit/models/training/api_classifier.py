"""A classifier of the user's images, from their folders' names or from people's ratings."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from duckrabbit.core.errors import UserError, require_positive, suggest
from duckrabbit.core.io.files import new_folder, require_free_folder
from duckrabbit.core.progress import Progress, silent
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.device import choose_device
from duckrabbit.models.io.folder import round_to_stored, save_model
from duckrabbit.models.io.pretrained import explain_download_errors
from duckrabbit.models.networks.architectures import Headed, build_network
from duckrabbit.models.training.fit_classifier import Schedule, fit_classifier
from duckrabbit.models.training.holdout import class_figures, hold_out, unseen
from duckrabbit.models.training.image_folders import list_labelled, read_images, training_shape
from duckrabbit.models.training.linear_probe import backbone_facts, fit_head
from duckrabbit.models.training.optim import as_batch, epochs_for
from duckrabbit.models.training.run import digest, training_run
from duckrabbit.stimuli.convert import Size
from duckrabbit.stimuli.images import Images

FROM_SCRATCH = ("resnet", "vgg", "cornet", "lenet", "convnet", "strided", "vit", "mlp", "logistic")
LONGEST_SIDE, EPOCHS, FEWEST_STEPS, BATCH = 64, 30, 500, 64


@dataclass(frozen=True)
class Network:
    """What to train: an `architecture` from scratch, or a head on a `backbone`."""

    architecture: str | None = None
    backbone: str | None = None
    backbone_size: int | None = None
    effort: float = 1.0
    mirror: bool = False

    def __post_init__(self) -> None:
        require_positive("effort", self.effort)
        if self.backbone and (self.architecture or self.effort != 1 or self.mirror):
            raise UserError(
                "--architecture, --effort and --mirror are for training from scratch. "
                "Leave them out, or leave out --backbone."
            )
        if self.backbone_size is not None and (not self.backbone or self.backbone_size < 32):
            raise UserError("--backbone-size goes with --backbone, and is 32 or more.")
        if self.architecture not in (None, *FROM_SCRATCH):
            choices = suggest(str(self.architecture), FROM_SCRATCH)
            raise UserError(f"There is no architecture '{self.architecture}'. {choices}")

    def longest_side(self) -> int:
        """Return the side to which larger images are shrunk, unless a size is given."""
        if self.backbone is None:
            return LONGEST_SIDE
        return self.backbone_size or backbone_facts(self.backbone)[1]


def train_classifier(
    images: str | Path,
    out: str | Path,
    *,
    architecture: str | None = None,
    backbone: str | None = None,
    backbone_size: int | None = None,
    size: Size = None,
    test: str | Path | None = None,
    test_share: float = 0.2,
    mirror: bool = False,
    effort: float = 1.0,
    seed: int = 0,
    device: str = "auto",
    resume: str | Path | None = None,
    progress: Progress = silent,
) -> dict[str, float]:
    """Train a classifier of `images/CLASS/...` into `out`, and return its held-out figures.

    It is a small network from scratch, or a head on a `backbone` such as timm/resnet18.a1_in1k.
    It is tested on the folder `test`, or else on a `test_share` of each class; nothing is
    fitted to those images or chosen by them. A stopped run goes on if it is called again.
    """
    network = Network(architecture, backbone, backbone_size, effort, mirror)
    folder, out, where = Path(images), Path(out), choose_device(device)
    require_free_folder(out)
    paths, names = list_labelled(folder)
    labels = _classes(folder, names)
    held = hold_out(names, test_share, seed)
    if test is not None:
        more, theirs = list_labelled(Path(test))
        if unknown := sorted(set(theirs) - set(labels)):
            raise UserError(
                f"{test} has the class '{unknown[0]}', and {folder} has not. "
                f"{suggest(unknown[0], labels)}"
            )
        held = np.arange(len(paths) + len(more)) >= len(paths)
        paths, names = [*paths, *more], np.concatenate([names, theirs])
    pictures = read_images(paths, training_shape(folder, size, network.longest_side()), progress)
    classes, tested = np.array([labels.index(name) for name in names]), unseen(pictures, held)
    about = asdict(network) | {"labels": labels, "images": digest(pictures, classes, held)}
    with training_run(out, about, seed, "classifier", resume) as run:
        targets = np.eye(len(labels), dtype=np.float32)[classes[~held]]
        model, card = fit_network(
            network, labels, pictures[~held], targets, where, progress, run.checkpoints
        )
        usual = int(np.bincount(classes[~held]).argmax())
        figures = class_figures(model.probabilities(pictures[tested]), classes[tested], usual)
        figures |= {"images": int(tested.sum()), "copies_left_out": int((held & ~tested).sum())}
        card["test"] = figures
        card["training"] = {
            "folder": folder.as_posix(),
            "test_folder": test and Path(test).as_posix(),
            "images": int((~held).sum()),
            "seed": seed,
            **run.facts(where),
        }
        with new_folder(out) as scratch:
            save_model(scratch, model.cpu(), card)
            listed = "".join(f"{paths[row].as_posix()}\n" for row in np.flatnonzero(tested))
            (scratch / "held_out.txt").write_text(listed, encoding="utf-8")
    return figures


def fit_network(
    network: Network,
    labels: Sequence[str],
    images: Images,
    targets: NDArray[np.floating[Any]],
    device: torch.device,
    progress: Progress,
    checkpoints: Path,
) -> tuple[Classifier, dict[str, Any]]:
    """Fit the network to `targets`, (images, labels). Return it as it is stored, and its card."""
    pixels, wanted = as_batch(images), torch.tensor(targets, dtype=torch.float32)
    shape, card = list(pixels.shape[1:]), dict[str, Any](kind="classifier")
    if network.backbone is not None:
        name, side, mean, std = backbone_facts(network.backbone)
        options: dict[str, Any] = {"backbone": name, "side": network.backbone_size or side}
        with explain_download_errors(network.backbone), torch.random.fork_rng(devices=[]):
            headed = Headed(shape, len(labels), **options, pretrained=True)
        round_to_stored(headed)
        model = Classifier(headed, labels, shape, mean=mean, std=std).to(device).eval()
        card["architecture"] = {"name": "timm", **options}
        card["penalty"] = fit_head(model, pixels, wanted, progress, checkpoints)
    else:
        some = pixels[:: len(pixels) // 1000 + 1] / 255
        mean = [round(value, 4) for value in some.mean((0, 2, 3)).tolist()]
        std = [max(round(value, 4), 0.01) for value in some.std((0, 2, 3)).tolist()]
        card["architecture"] = {"name": network.architecture or "resnet"}
        built = _build(card["architecture"], shape, len(labels))
        model = Classifier(built, labels, shape, mean=mean, std=std).to(device)
        epochs = network.effort * epochs_for(len(pixels), BATCH, EPOCHS, FEWEST_STEPS)
        schedule = Schedule(epochs, warp=1.0, edge="border", mirror=network.mirror, batch=BATCH)
        model.to(memory_format=torch.channels_last)
        fit_classifier(model, pixels, wanted, schedule, "classifier", progress, checkpoints)
        card["schedules"] = [asdict(schedule)]
    round_to_stored(model.network)
    named = {"ids": list(labels), "names": list(labels)}
    return model, card | {"shape": shape, "labels": named, "mean": mean, "std": std}


def _build(architecture: dict[str, Any], shape: list[int], classes: int) -> torch.nn.Module:
    try:
        return build_network(architecture, shape, classes)
    except RuntimeError:
        raise UserError(
            f"{architecture['name']} cannot take images of {shape[2]}×{shape[1]} pixels. "
            "Give another --size or --architecture."
        ) from None


def _classes(folder: Path, names: NDArray[np.str_]) -> list[str]:
    found, counts = np.unique(names, return_counts=True)
    if len(found) < 2:
        raise UserError(
            f"{folder} holds one class, '{found[0]}'. Name the folder that holds two or more "
            "classes' folders."
        )
    if counts.min() < 2:
        raise UserError(
            f"The class '{found[counts.argmin()]}' in {folder} has one image. Add more, or "
            "remove its folder."
        )
    return sorted(found.tolist(), key=lambda name: name.zfill(9) if name.isdecimal() else name)
