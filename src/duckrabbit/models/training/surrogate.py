"""The realism surrogate, regressed on how often an image was called real (Wei et al. 2025)."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.files import Paths, as_paths, new_folder, require_free_folder
from duckrabbit.core.progress import Progress, silent
from duckrabbit.models.base.device import choose_device
from duckrabbit.models.io.folder import save_model
from duckrabbit.models.training.api_classifier import Network, fit_network
from duckrabbit.models.training.holdout import hold_out, rating_figures, unseen
from duckrabbit.models.training.image_folders import read_images
from duckrabbit.models.training.run import digest, training_run
from duckrabbit.stimuli.convert import own_shape
from duckrabbit.stimuli.stimulus_set import open_set, require_intact
from duckrabbit.trials.columns import HUMAN, MODEL, SIMULATED
from duckrabbit.trials.options import Reading
from duckrabbit.trials.read import read_sources

ANSWERS = ("no", "yes")
FEWEST_IMAGES = 10
_NOTES = {
    HUMAN: "Regressed on people's ratings.",
    SIMULATED: "Regressed on the ratings of simulated observers. No person gave any.",
}


def train_surrogate(
    trials: pd.DataFrame | Paths,
    stimuli: Paths,
    out: str | Path,
    *,
    architecture: str | None = None,
    backbone: str | None = None,
    backbone_size: int | None = None,
    test_share: float = 0.2,
    effort: float = 1.0,
    seed: int = 0,
    device: str = "auto",
    resume: str | Path | None = None,
    progress: Progress = silent,
) -> dict[str, float]:
    """Train a surrogate on the yes and no answers of a `bam-realism` study, into `out`.

    `stimuli` are the sets that it showed. Each answer counts once. The figures returned are for
    the answers to a `test_share` of the images. A stopped run goes on if it is called again.
    """
    network = Network(architecture, backbone, backbone_size, effort)
    out, where = Path(out), choose_device(device)
    require_free_folder(out)
    ratings = _ratings(trials)
    table = pd.crosstab(ratings["stimulus"], ratings["response"])[list(ANSWERS)]
    paths = _files(as_paths(stimuli), list(table.index))
    images, counts = read_images(paths, own_shape(paths[0]), progress), table.to_numpy(float)
    held = hold_out(np.zeros(len(table)), test_share, seed)
    tested, kind = unseen(images, held), str(ratings["kind"].iloc[0])
    about = asdict(network) | {"ratings": digest(images, counts, held)}
    with training_run(out, about, seed, "surrogate", resume) as run:
        fitted = counts[~held]
        targets = fitted / fitted.sum(1).mean()
        model, card = fit_network(
            network, ANSWERS, images[~held], targets, where, progress, run.checkpoints
        )
        yes, usual = model.probabilities(images[tested])[:, 1], fitted[:, 1].sum() / fitted.sum()
        figures = rating_figures(yes, counts[tested], usual, seed)
        figures |= {"images": int(tested.sum()), "copies_left_out": int((held & ~tested).sum())}
        card |= {"note": _NOTES[kind], "test": figures}
        card["training"] = {
            "raters": ratings["participant"].nunique(),
            "kind": kind,
            "answers": int(fitted.sum()),
            "images": len(fitted),
            "seed": seed,
            **run.facts(where),
        }
        with new_folder(out) as scratch:
            save_model(scratch, model.cpu(), card)
    return figures


def _ratings(trials: pd.DataFrame | Paths) -> pd.DataFrame:
    """Return the answers that count: no missed, catch or practice trial, and nobody excluded."""
    if isinstance(trials, pd.DataFrame):
        table = read_sources([], Reading(), {Path("trials"): trials})
    else:
        table = read_sources(as_paths(trials), Reading(), {})
    log = logging.getLogger("duckrabbit")
    for note in table.attrs["notes"]:
        log.warning("Note: %s", note)
    excluded = (table["excluded"] != "").groupby(
        [table[c] for c in ("kind", "study", "participant")]
    )
    counted = ~excluded.transform("any") & ~table["catch"] & ~table["practice"]
    table = table[counted & (table["kind"] != MODEL) & (table["response"] != "")]
    table = table.assign(response=table["response"].str.casefold())
    if other := sorted(set(table["response"]) - set(ANSWERS)):
        raise UserError(
            f"The trials hold the answer '{other[0]}', and a rating is yes or no. "
            "Give the trials of a bam-realism study alone."
        )
    if prompts := sorted(set(table["prompt"]) - {""}):
        raise UserError(
            f"The trials ask about a label, such as '{prompts[0]}', not whether an image is real. "
            "Give the trials of a bam-realism study alone."
        )
    if table["kind"].nunique() > 1:
        raise UserError(
            "The trials hold both people's and simulated answers, which are never pooled. "
            "Give one kind."
        )
    if (rated := table["stimulus"].nunique()) < FEWEST_IMAGES or table["response"].nunique() < 2:
        raise UserError(
            f"The trials rate {rated} images. A surrogate needs {FEWEST_IMAGES} or more, and both "
            "yes and no among the answers. Collect more ratings, of rough images as well."
        )
    if table["kind"].iloc[0] == SIMULATED:
        log.warning("Note: these ratings are simulated, so the surrogate says nothing of people.")
    return table


def _files(sets: Sequence[Path], ids: Sequence[str]) -> list[Path]:
    files: dict[str, Path] = {}
    for stimuli in map(open_set, sets):
        require_intact(stimuli)
        files |= {id_: stimuli.folder / f for id_, f in stimuli.manifest[["id", "file"]].to_numpy()}
    if missing := [id_ for id_ in ids if id_ not in files]:
        raise UserError(
            f"{len(missing)} rated images, such as '{missing[0]}', are in none of the sets. "
            "Give --stimuli once for each set that the study showed."
        )
    return [files[id_] for id_ in ids]
