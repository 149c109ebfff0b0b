"""From a trial table to a folder of models and their held-out results."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from duckrabbit.alignment.data.dataset import Material, gather
from duckrabbit.alignment.data.filter import listed
from duckrabbit.alignment.data.load_networks import AUTO, load_base, load_panel
from duckrabbit.alignment.data.split import PARTS
from duckrabbit.alignment.evaluation.evaluate import Evaluation
from duckrabbit.alignment.methods.base import Fitted, Job, Method
from duckrabbit.alignment.methods.finetune import Paper
from duckrabbit.alignment.methods.hierarchical import Shrunk
from duckrabbit.alignment.write import Writer, write_results
from duckrabbit.core.errors import UserError, require_positive, suggest
from duckrabbit.core.io.files import Paths, as_paths, new_folder, require_free_folder
from duckrabbit.core.parallel.cluster import Scheduler
from duckrabbit.core.parallel.resume import resumable
from duckrabbit.core.progress import Progress, silent
from duckrabbit.models import load
from duckrabbit.models.base.device import choose_device
from duckrabbit.models.base.label_map import LabelMap
from duckrabbit.stimuli.convert import usual_shape
from duckrabbit.trials.columns import ANONYMOUS

FORMAT_VERSION = 1
METHODS: dict[str, type[Method]] = {"shrunk": Shrunk, "paper": Paper}


@dataclass(frozen=True, eq=False)
class Alignment:
    """`results` is what results.json holds. `group` and `participants` are MODEL folders."""

    folder: Path
    results: dict[str, Any] = field(repr=False)

    @property
    def group(self) -> Path:
        return self.folder / "group"

    @property
    def participants(self) -> dict[str, Path]:
        return {
            name: self.folder / own["model"] for name, own in self.results["participants"].items()
        }


def align(
    trials: pd.DataFrame,
    out: str | Path,
    *,
    model: load.Model,
    stimuli: Paths = (),
    labels: str | Path | LabelMap | None = None,
    method: str = "shrunk",
    panel: load.Model | Sequence[load.Model] = AUTO,
    group_by: str | None = None,
    original: str | Path | None = None,
    test_share: float = 0.2,
    min_trials: int = 30,
    effort: float = 1.0,
    seed: int = 0,
    device: str = "auto",
    cluster: Scheduler | None = None,
    progress: Progress = silent,
) -> Alignment:
    """Fit `model` to everybody's answers and then to each person's, and test on unseen images.

    `stimuli` are the sets or folders that hold the images. `panel` names further networks whose
    disagreements help to describe people. `group_by` keeps related images on one side of the
    split, and `original` is a folder of the base model's own task. Somebody with fewer than
    `min_trials` answers to learn from gets the group's model.

    A stopped run keeps its finished shards in `OUT.resume`, and the same call goes on from them.
    """
    if method not in METHODS:
        raise UserError(f"There is no method '{method}'. {suggest(method, METHODS)}")
    if not 0 < test_share <= 0.5:
        raise UserError(f"test_share must be above 0 and at most 0.5, but is {test_share}.")
    require_positive("min_trials", min_trials)
    require_positive("effort", effort)
    kind, out, place = METHODS[method], Path(out), choose_device(device)
    if not kind.uses_panel and panel != AUTO and load.as_list(panel):
        raise UserError(f"The method {method} trains one network. Leave out --panel.")
    require_free_folder(out)
    folders = as_paths(stimuli)
    own_shape = [usual_shape(folders[0])] if folders and load.may_be_bare(model) else []
    material = gather(
        trials,
        folders,
        load_base(model, [*own_shape, *load.USUAL_SHAPES], labels),
        original=None if original is None else Path(original),
        group_by=group_by,
        test_share=test_share,
        seed=seed,
        progress=progress,
    )
    networks = load_panel(panel if kind.uses_panel else (), material.base, material.labels)
    settings = {
        "method": method,
        "model": load.describe_model(material.base),
        "panel": [load.describe_model(each) for each in networks],
        "group_by": group_by,
        "test_share": test_share,
        "min_trials": min_trials,
        "effort": effort,
        "seed": seed,
    }
    shards = Path(f"{out.resolve()}.resume")
    job = Job(material, networks, shards, seed, effort, place, cluster, progress)
    with resumable(shards, settings | {"data": _digest(material)}), new_folder(out) as folder:
        results = _fit_and_test(kind(job), folder, settings)
    return Alignment(out, results)


def _fit_and_test(method: Method, folder: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    job, material = method.job, method.job.material
    known = torch.bincount(job.known.person, minlength=len(material.people)).tolist()
    named = [person for person, name in enumerate(material.people) if name != ANONYMOUS]
    modelled = [person for person in named if known[person] >= settings["min_trials"]]
    base, group = method.group()
    evaluation = Evaluation(material, base, group.log_chances)
    about = {"method": settings["method"], "simulated": material.simulated}
    about |= {"n_participants": len(named), "n_trials": sum(known)}
    writer = Writer(folder, group.network, material.labels, [material.base, *job.panel], about)
    places: dict[int, str] = {}

    def keep(person: int, fitted: Fitted) -> None:
        name = material.people[person]
        places[person] = writer.add(name, fitted.network, known[person], person in modelled)
        job.progress("people", len(places), len(named))

    for person, fitted in zip(modelled, method.people(group, modelled), strict=True):
        evaluation.add(person, fitted.log_chances)
        keep(person, fitted)
    fallen_back = [person for person in named if person not in modelled]
    for person in fallen_back:
        keep(person, method.stand_in(group))
    scores = evaluation.by_person()
    results = {
        "format_version": FORMAT_VERSION,
        "simulated": material.simulated,
        **evaluation.results(),
        "participants": {
            material.people[n]: {"model": places[n], "personal": n in modelled, "n_known": known[n]}
            | scores[n]
            for n in named
        },
        "fallen_back": [material.people[person] for person in fallen_back],
        "split": {
            name: {
                "n_images": int((material.part == part).sum()),
                "n_trials": int(material.within(part).sum()),
            }
            for part, name in enumerate(PARTS)
        },
        "settings": dict(settings),
        "fit": method.details,
        "versions": load.versions_for([material.base, *job.panel]),
    }
    results["notes"] = [*material.notes, *_notes(results, material)]
    write_results(folder, results, material, evaluation.by_image())
    return results


def _notes(results: Mapping[str, Any], material: Material) -> list[str]:
    notes = []
    if results["fallen_back"]:
        notes.append(
            f"With fewer than {results['settings']['min_trials']} answers to learn from, these get "
            f"the group's model: {listed(results['fallen_back'])}."
        )
    if not results["participants"]:
        notes.append("Counts name nobody, so the individual level is the group's.")
    if material.original is None:
        notes.append(
            "No images of the model's original task were given (--original), so none were mixed "
            "in, and what it has forgotten is not measured."
        )
    if material.base.source is None:
        notes.append(
            f"{material.base.name} exists only in memory, so the stored models cannot be loaded. "
            "To use them, give it as file.py:function."
        )
    return notes


def _digest(material: Material) -> str:
    """Hash all the data on which a finished shard depends."""
    arrays = [material.images, material.part.numpy()]
    arrays += [tensor.numpy() for tensor in vars(material.choices).values()]
    if original := material.original:
        arrays += [*vars(original.replay).values(), *vars(original.test).values()]
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes() if not array.flags.c_contiguous else array.data)
    return digest.hexdigest()
