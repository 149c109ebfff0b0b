"""Check a finished set: re-hash its files and score them again."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.files import sha256_of
from duckrabbit.core.progress import Progress, silent
from duckrabbit.curation.find_models import model_finder
from duckrabbit.curation.score import image_shape, in_batches
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.load import Model
from duckrabbit.stimuli.images import Images
from duckrabbit.stimuli.scores import consensus
from duckrabbit.stimuli.stimulus_set import (
    COMPANIONS,
    INFO,
    MANIFEST,
    RESTORE,
    StimulusSet,
    open_set,
    refuse_damage,
    require_intact,
)
from duckrabbit.synthesis.base.criterion import OWN_LABELS, Criterion, Floats
from duckrabbit.synthesis.methods.registry import METHODS, method_class

# Processors and batch sizes round differently; a changed image or model moves scores far more.
TOLERANCE = 1e-4
_DISAGREES = f"scores otherwise than {MANIFEST} says"


def verify_set(
    folder: str | Path, *, models: Sequence[Model] = (), progress: Progress = silent
) -> StimulusSet:
    """Return the set if every file, score and acceptance is as stored; else raise `UserError`.

    Models are loaded from where the set says they were. Pass as `models` any that have moved.
    """
    stimuli = open_set(folder)
    require_intact(stimuli)
    refuse_damage(
        stimuli,
        [
            f"{file} is missing or has changed"
            for file, stored in stimuli.info.get("files", {}).items()
            if not (stimuli.folder / file).is_file() or sha256_of(stimuli.folder / file) != stored
        ],
    )
    if len(stimuli):
        try:
            refuse_damage(stimuli, _rescore(stimuli, models, progress))
            if stimuli.info["method"] in METHODS:
                refuse_damage(stimuli, method_class(stimuli.info["method"]).audit(stimuli))
        except (KeyError, TypeError, IndexError) as error:
            where = f"{stimuli.folder / INFO} or {MANIFEST}"
            raise UserError(f"{where} is incomplete ({error}). {RESTORE}") from None
    return stimuli


def _rescore(stimuli: StimulusSet, given: Sequence[Model], progress: Progress) -> list[str]:
    manifest, names = stimuli.manifest, stimuli.models
    find = model_finder(stimuli, given, image_shape(stimuli))
    models = [find(entry) for entry in stimuli.info["models"]]
    stored = [stimuli.scores(name) for name in names]
    criterion = None
    if rule := stimuli.info["acceptance"]:
        surrogate = rule["surrogate"] and find(rule["surrogate"])
        criterion = Criterion(models, **(rule | {"surrogate": surrogate}))
    if faults := _unfit(stimuli, models, stored, criterion):
        return faults
    voters = [stored[names.index(name)] for name in stimuli.info.get("agreement_among", ())]
    if voters:
        shared = consensus(voters)
        wrong = (shared["machine_label"] != manifest["machine_label"]) | _differs(
            shared[["machine_p", "agreeing"]].to_numpy(), manifest[["machine_p", "agreeing"]]
        )
        faults += [f"{file} {_DISAGREES}" for file in manifest["file"][wrong]]
    for part, images in in_batches(stimuli):
        rows = manifest[part]
        each = [model.probabilities(images) for model in models]
        checks = {
            f"has other scores from {name} than those stored": _differs(scores, table[part])
            for name, scores, table in zip(names, each, stored, strict=True)
        }
        if criterion is not None:
            checks |= _acceptance(criterion, rows, images, each, own_label=not voters)
        faults += [f"{f} {fault}" for fault, failed in checks.items() for f in rows["file"][failed]]
        progress("verify", part.stop, len(manifest))
    return faults


def _unfit(
    stimuli: StimulusSet,
    models: Sequence[Classifier],
    stored: Sequence[pd.DataFrame],
    criterion: Criterion | None,
) -> list[str]:
    """Return what keeps the tables from being compared with the models at all."""
    faults = [
        f"the scores of {entry['name']} have other labels than the model"
        for entry, model, table in zip(stimuli.info["models"], models, stored, strict=True)
        if not tuple(table.columns) == tuple(entry["labels"]["ids"]) == model.labels.ids
    ]
    if criterion is not None:
        for column, side in (("target_a", criterion.side_a), ("target_b", criterion.side_b)):
            known = {"", *(label for m in side for label in models[m].labels.ids)}
            unknown = sorted(set(stimuli.manifest[column]) - known)
            faults += [f"{MANIFEST} has the unknown {column} '{label}'" for label in unknown]
    return faults


def _acceptance(
    criterion: Criterion, rows: pd.DataFrame, images: Images, each: list[Floats], *, own_label: bool
) -> dict[str, Any]:
    """Test a batch against the set's rule; with `own_label`, its machine labels too."""
    texts = rows.reindex(columns=[*OWN_LABELS, "variant"], fill_value="")
    pairs = list(zip(rows["target_a"], rows["target_b"], strict=True))
    now = criterion.judge(images, pairs, texts[list(OWN_LABELS)].to_numpy().tolist(), each)
    numbers = rows.reindex(columns=["p_a", "p_b", "realism"])
    wrong = _differs(np.stack([now.p_a, now.p_b, now.realism], 1), numbers)
    if own_label:
        # Of two classes that are level, either may come first on another processor.
        named = criterion.chances(each, criterion.side_a, list(rows["machine_label"])).mean(0)
        wrong |= _differs(np.stack([now.confidence, named], 1), rows[["machine_p", "machine_p"]])
    short = ~(now.margin > -TOLERANCE) & ~texts["variant"].isin(COMPANIONS)
    return {_DISAGREES: wrong, "does not meet the set's threshold": short}


def _differs(now: np.ndarray, stored: Any) -> Any:
    return ~np.isclose(now, np.asarray(stored, float), 0, TOLERANCE, equal_nan=True).all(1)
