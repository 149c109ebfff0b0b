"""Train digit models into folders."""

from collections.abc import Sequence
from pathlib import Path

import torch

from duckrabbit.core.errors import UserError, require_positive, suggest
from duckrabbit.core.io.files import new_folder, require_free_folder
from duckrabbit.core.progress import Progress, silent
from duckrabbit.datasets.mnist import read_mnist
from duckrabbit.models.base.device import choose_device
from duckrabbit.models.io.folder import CARD, read_card, save_model
from duckrabbit.models.training.bundled.recipes import MAKERS, Job
from duckrabbit.models.training.run import digest, training_run


def train_digit_models(
    out: str | Path,
    names: Sequence[str] = (),
    *,
    mnist: str | Path | None = None,
    seed: int = 0,
    effort: float = 1.0,
    device: str = "auto",
    progress: Progress = silent,
) -> dict[str, dict[str, float]]:
    """Train the named models (all, by default) into `out/<name>`; return their test figures.

    `mnist` is a folder of IDX files; without one, torchvision fetches them into torch's cache.
    Each folder appears as soon as its model is finished, and a stopped run goes on if it is
    called again.
    """
    names = list(dict.fromkeys(names or MAKERS))
    require_positive("effort", effort)
    for name in names:
        if name not in MAKERS:
            raise UserError(f"There is no recipe for '{name}'. {suggest(name, MAKERS)}")

    def command(name: str) -> str:
        more = f" --effort {effort:g}" if effort != 1 else ""
        return f"duckrabbit train digits {name} --mnist MNIST --out OUT --seed {seed}{more}"

    finished = {name for name in names if _made_by(Path(out) / name) == command(name)}
    # With nothing left to do, this is no stopped run, but a name that is taken.
    for name in names:
        if name not in finished or len(finished) == len(names):
            require_free_folder(Path(out) / name)
    where = choose_device(device)
    source = _download_mnist() if mnist is None else Path(mnist)
    train, test = read_mnist(source, "train"), read_mnist(source, "test")
    figures = {}
    for name in names:
        folder = Path(out) / name
        if name in finished:
            figures[name] = read_card(folder)["test"]
            continue
        about = {"name": name, "effort": effort, "images": digest(train.images, train.classes)}
        with training_run(folder, about, seed, name) as run:
            job = Job(name, train, test, effort, progress, where, run.checkpoints)
            model, card = MAKERS[name](job)
            card["training"] = {
                "command": command(name),
                "images": len(train.images),
                "test_images": len(test.images),
                **run.facts(where),
            }
            with new_folder(folder) as scratch:
                save_model(scratch, model, card)
        figures[name] = card["test"]
    return figures


def _made_by(folder: Path) -> object:
    return read_card(folder).get("training", {}).get("command") if (folder / CARD).exists() else ""


def _download_mnist() -> Path:
    # Importing torchvision takes seconds, and nothing else here needs it.
    from torchvision.datasets import MNIST

    folder = Path(torch.hub.get_dir()) / "datasets"
    try:
        MNIST(folder, download=True)
    except (RuntimeError, OSError) as error:
        raise UserError(
            "MNIST could not be downloaded. Name a folder of its four IDX files with --mnist."
        ) from error
    return folder
