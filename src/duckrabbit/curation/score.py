"""Scoring the files of a set with further models."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from duckrabbit.core.errors import UserError
from duckrabbit.core.interrupt import uninterrupted
from duckrabbit.core.parallel.cluster import Scheduler
from duckrabbit.core.parallel.resume import resumable
from duckrabbit.core.progress import Progress, silent
from duckrabbit.core.provenance import short_hash
from duckrabbit.curation.score_shards import score_in_shards
from duckrabbit.models import load
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.device import require_device_name
from duckrabbit.models.base.label_map import LabelMap
from duckrabbit.stimuli.images import Images, read_png, shape_of
from duckrabbit.stimuli.scores import Scores, write_scores
from duckrabbit.stimuli.stimulus_set import RESTORE, StimulusSet, open_set, require_intact
from duckrabbit.stimuli.write import write_tables
from duckrabbit.synthesis.base.criterion import Criterion, Floats
from duckrabbit.synthesis.engine.load_inputs import AUTO

_BYTES_AT_ONCE = 5_000_000


def score_set(
    folder: str | Path,
    models: load.Model | Sequence[load.Model],
    *,
    labels: str | Path | LabelMap | None = AUTO,
    device: str = "auto",
    cluster: Scheduler | None = None,
    progress: Progress = silent,
) -> StimulusSet:
    """Add the scores of more `models` to a set, under the set's own label map unless told.

    The images and what the manifest says of them stay as they are, except that a set with no
    machine labels yet gets those of these models. The work is cut into shards, which run on
    `device`, here or on the Dask `cluster` at that address. After a kill, the same call goes on.
    """
    require_device_name(device)
    stimuli = open_set(folder)
    require_intact(stimuli)
    if not len(stimuli):
        raise UserError(f"The stimulus set {folder} is empty, so there is nothing to score.")
    entries = stimuli.info["models"]
    if labels == AUTO:
        stored = entries[0].get("label_map") if entries else None
        labels = LabelMap(**stored) if stored else None
    loaded = load.load_models(load.as_list(models), [image_shape(stimuli)], labels)
    for model in loaded:
        known = load.fingerprint(model)
        for entry in entries:
            if all(entry.get(key) == known.get(key) for key in ("weights_sha256", "label_map")):
                raise UserError(
                    f"{folder} already has the scores of {model.name}, as '{entry['name']}'. "
                    "Give other models."
                )
    run = {"models": [load.fingerprint(model) for model in loaded]}
    # Named for the models, so that runs with others can go on beside this one.
    kept = stimuli.folder / f"scoring-{short_hash(run)}.resume"
    with resumable(kept, run):
        hashes = stimuli.manifest["sha256"]
        shards = (
            (f"shard-{rows.start:06}-{short_hash(list(hashes[rows]))}", images)
            for rows, images in in_batches(stimuli)
        )
        with closing(score_in_shards(shards, loaded, kept, device, cluster)) as parts:
            found = _gathered(stimuli, loaded, parts, progress)
        # Another `score` may have finished meanwhile, and its models must not be lost.
        _add_scores(open_set(folder), loaded, found)
    return open_set(folder)


def _add_scores(stimuli: StimulusSet, loaded: Sequence[Classifier], found: list[Scores]) -> None:
    entries, scored = stimuli.info["models"], []
    for number, scores in enumerate(found, len(entries) + 1):
        if (name := scores.identity["name"]) in stimuli.models:
            scores = replace(scores, identity={**scores.identity, "name": f"{name} ({number})"})
        scored.append(scores)
    with uninterrupted():
        ids = list(stimuli.manifest["id"])
        added = [
            write_scores(stimuli.folder, number, ids, scores)
            for number, scores in enumerate(scored, len(entries) + 1)
        ]
        versions = load.versions_for(loaded) | stimuli.info.get("versions", {})
        info = stimuli.info | {"versions": versions, "models": [*entries, *added]}
        stimuli = replace(stimuli, info=info)
        if not entries and "machine_label" not in stimuli.manifest:
            stimuli = with_machine_labels(stimuli, loaded, scored)
        write_tables(stimuli)


def score_files(
    stimuli: StimulusSet, models: Sequence[Classifier], progress: Progress
) -> list[Scores]:
    """Score the set's files as they are on disk."""
    parts = ([m.probabilities(images) for m in models] for _, images in in_batches(stimuli))
    return _gathered(stimuli, models, parts, progress) if models else []


def _gathered(
    stimuli: StimulusSet,
    models: Sequence[Classifier],
    parts: Iterable[Sequence[Floats]],
    progress: Progress,
) -> list[Scores]:
    """Join the `parts`, each of which holds every model's probabilities for the next images."""
    tables, done = [np.empty((len(stimuli), len(model.labels))) for model in models], 0
    progress("score", 0, len(stimuli))
    for part in parts:
        for table, probabilities in zip(tables, part, strict=True):
            table[done : done + len(probabilities)] = probabilities
        done += len(part[0])
        progress("score", done, len(stimuli))
    found = []
    for model, table in zip(models, tables, strict=True):
        if not np.isfinite(table).all():
            file = stimuli.manifest["file"][int(np.isfinite(table).all(1).argmin())]
            raise UserError(f"The model {model.name} returns NaN for {file}. Check the model.")
        found.append(Scores(load.describe_model(model), model.labels, table))
    return found


def with_machine_labels(
    stimuli: StimulusSet, models: Sequence[Classifier], scored: Sequence[Scores]
) -> StimulusSet:
    """Label each image with the vote of those models that have the first one's classes."""
    first = models[0].labels
    side = [n for n, model in enumerate(models) if set(model.labels.ids) == set(first.ids)]
    rule = Criterion(models, side, [], 0.0)
    vote = np.mean([scored[n].probabilities[:, rule.columns(n, first.ids)] for n in side], 0)
    top = [first.ids[index] for index in vote.argmax(1)]
    manifest = stimuli.manifest.assign(
        target_a=top, machine_label=top, machine_p=vote.max(1), p_a=vote.max(1)
    )
    return StimulusSet(stimuli.folder, manifest, stimuli.info | {"acceptance": rule.stored()})


def image_shape(stimuli: StimulusSet) -> tuple[int, int, int]:
    """Return the (channels, height, width) of a set that is not empty."""
    return shape_of(_read(stimuli, slice(0, 1))[0])


def in_batches(stimuli: StimulusSet) -> Iterator[tuple[slice, Images]]:
    """Yield the set's images a few megabytes at a time, with their rows of the manifest."""
    size = max(1, min(512, _BYTES_AT_ONCE // int(np.prod(image_shape(stimuli)))))
    for start in range(0, len(stimuli), size):
        rows = slice(start, min(start + size, len(stimuli)))
        yield rows, _read(stimuli, rows)


def _read(stimuli: StimulusSet, rows: slice) -> Images:
    try:
        return np.stack([read_png(stimuli.folder / f) for f in stimuli.manifest["file"][rows]])
    except (OSError, ValueError):
        raise UserError(
            f"The images in {stimuli.folder} are not all PNG files of one size. {RESTORE}"
        ) from None
