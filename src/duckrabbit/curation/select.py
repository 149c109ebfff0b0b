"""Select a smaller set from a larger one, by its stored scores. No model is run.

The unit of selection is the family: images that were accepted together, such as an image and its
control, or the views of an object. Most images are a family by themselves.
"""

import shutil
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from duckrabbit.core.errors import UserError, require_positive
from duckrabbit.core.io.files import new_folder, require_free_folder
from duckrabbit.core.io.temporary import output_path
from duckrabbit.core.labels import Labels
from duckrabbit.core.seeds import derive_seed
from duckrabbit.models.base.class_names import resolve_class
from duckrabbit.stimuli.rejected import Rejected, rejected_ids
from duckrabbit.stimuli.scores import Scores, consensus
from duckrabbit.stimuli.stimulus_set import (
    COMPANIONS,
    IMAGES,
    StimulusSet,
    describe_set,
    open_set,
    require_intact,
)
from duckrabbit.stimuli.write import finish_set
from duckrabbit.synthesis.base.targets import Targets, split_targets


def select_stimuli(
    folder: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    drop: Rejected = (),
    agree: int | None = None,
    among: str | Sequence[str] = (),
    targets: Targets | None = None,
    min_confidence: float | None = None,
    max_confidence: float | None = None,
    per_label: int | None = None,
    balance: bool = False,
    count: int | None = None,
    at_random: bool = False,
    seed: int = 0,
) -> StimulusSet:
    """Copy the stimuli that pass every test into a new set.

    The tests run in the order of the arguments. A family, such as an image with its control, is
    kept or dropped as a whole and counts as one.

    Args:
        folder: The set to select from, or its folder. It is not changed.
        out: The folder for the new set. Without it, the set is temporary until you `save` it.
        drop: The stimuli to leave out: a list or a column of ids or of image file names, or a text
            file with one on each line.
        agree: Keep the images to which at least this many models give the same top class. That
            class becomes the machine label, and those models' mean confidence `machine_p`.
        among: The names of the models that count for `agree`. By default, all of the set's.
        targets: Keep only these machine labels, as in "3,5", or these pairs, as in "3:5,4:9".
        min_confidence: The lowest `machine_p` to keep, from 0 to 1.
        max_confidence: The highest `machine_p` to keep.
        per_label: Keep at most this many of each label or pair.
        balance: Keep as many of each label or pair as the rarest one has.
        count: Keep this many in all, taking the labels in turn.
        at_random: `per_label`, `balance` and `count` choose at random. By default they keep the
            most confident.
        seed: Decides that random choice, and ties in confidence.

    Returns:
        The new set. `info["selections"]` records how many stimuli each test left.

    Example:
        >>> import duckrabbit as dr
        >>> import numpy as np
        >>> images = np.random.default_rng(0).random((6, 28, 28))
        >>> stimuli = dr.import_images(images, models="digits/mlp")
        >>> chosen = dr.select_stimuli(stimuli, drop=stimuli.manifest["id"][:2], count=3)
        >>> chosen.info["selections"][0]["left_after"]
        {'all': 6, 'drop': 4, 'count': 3}
    """
    stimuli, out = open_set(folder), output_path(out, "set")
    require_free_folder(out)
    require_intact(stimuli)
    for name, value in (("agree", agree), ("per_label", per_label), ("count", count)):
        if value is not None:
            require_positive(f"`{name}=`", value)
    if len(among) and agree is None:
        raise UserError("`among=` names the models that must agree. Give `agree=` too.")
    manifest, info = stimuli.manifest, dict(stimuli.info)
    if agree is not None:
        info["agreement_among"] = _voting_models(stimuli, among, agree)
        vote = consensus([stimuli.scores(name) for name in info["agreement_among"]])
        manifest = manifest.assign(**{str(column): vote[column] for column in vote})
    rows, rejected = _rows_for_selection(manifest), rejected_ids(stimuli, drop)
    families = _summarise_families(rows, seed)
    left_after = {"all": len(families)}

    def keep(test: str, passing: Any) -> None:
        nonlocal families
        families = families[passing]
        left_after[test] = len(families)
        if families.empty:
            tally = ", ".join(f"{name}: {number}" for name, number in left_after.items())
            raise UserError(
                f"No stimulus of {describe_set(stimuli)} is left ({tally}). Ask for less."
            )

    rejected_families = rows["family"][rows["id"].isin(rejected)]
    keep("drop" if rejected else "all", ~families.index.isin(rejected_families))
    if agree is not None:
        keep("agree", (families["agreeing"] >= agree) & (families["n_labels"] == 1))
    if targets is not None:
        keep("targets", families["label"].isin(_resolve_targets(stimuli, targets, rows)))
    if min_confidence is not None:
        _require_confidence("min_confidence", min_confidence, rows)
        keep("min_confidence", families["lowest_p"] >= min_confidence)
    if max_confidence is not None:
        _require_confidence("max_confidence", max_confidence, rows)
        keep("max_confidence", families["highest_p"] <= max_confidence)
    families = _ranked_within_label(families, at_random=at_random)
    if per_label is not None:
        keep("per_label", families["rank"] < per_label)
    if balance:
        keep("balance", families["rank"] < families["label"].value_counts().min())
    if count is not None:
        best = families.sort_values("rank", kind="stable").index[:count]
        keep("count", families.index.isin(best))

    kept = rows["family"].isin(families.index)
    # Several stimuli may share one original, which belongs to the family of only the first.
    kept |= (rows["variant"] == "original") & rows["source"].isin(rows["source"][kept])
    kept &= ~rows["id"].isin(rejected)
    record = {
        "from": describe_set(stimuli),
        "drop": sorted(rejected),
        "agree": agree,
        "targets": None if targets is None else str(targets),
        "min_confidence": min_confidence,
        "max_confidence": max_confidence,
        "per_label": per_label,
        "balance": balance,
        "count": count,
        "at_random": at_random,
        "seed": seed,
        "left_after": left_after,
    }
    # JSON cannot hold NumPy's numbers.
    record = {key: v.item() if isinstance(v, np.generic) else v for key, v in record.items()}
    info["selections"] = [*info.get("selections", []), record]
    _write_subset(stimuli, manifest[kept].reset_index(drop=True), info, out)
    return open_set(out)


def _rows_for_selection(manifest: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that the tests need, whichever of them the manifest has.

    `label` is the pair of targets as "A:B", or else the machine label, or else the source's folder.
    """
    texts = ["id", "target_a", "target_b", "machine_label", "family", "variant", "source", "folder"]
    rows = manifest.reindex(columns=texts, fill_value="")
    rows[["machine_p", "agreeing"]] = manifest.reindex(columns=["machine_p", "agreeing"])
    one_label = rows["machine_label"].where(rows["machine_label"] != "", rows["folder"])
    return rows.assign(
        family=rows["family"].where(rows["family"] != "", rows["id"]),
        label=one_label.where(rows["target_b"] == "", rows["target_a"] + ":" + rows["target_b"]),
        is_companion=rows["variant"].isin(COMPANIONS) & (rows["family"] != ""),
    )


def _summarise_families(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return one row for each family. Its controls and originals need not pass any test."""
    by_family = rows[~rows["is_companion"]].groupby("family", sort=False)
    families = by_family.agg(
        label=("label", "first"),
        n_labels=("label", "nunique"),
        lowest_p=("machine_p", "min"),
        highest_p=("machine_p", "max"),
        agreeing=("agreeing", "min"),
    )
    return families.assign(random_key=[derive_seed(seed, "select", id_) for id_ in families.index])


def _ranked_within_label(families: pd.DataFrame, *, at_random: bool) -> pd.DataFrame:
    """Sort the families, the most confident first, and add each one's `rank` within its label."""
    if at_random:
        families = families.sort_values("random_key")
    else:
        families = families.sort_values(["lowest_p", "random_key"], ascending=[False, True])
    return families.assign(rank=families.groupby("label").cumcount())


def _voting_models(stimuli: StimulusSet, among: str | Sequence[str], agree: int) -> list[str]:
    """Return the models that count for `agree`, after checking that they could agree."""
    voters = list(dict.fromkeys([among] if isinstance(among, str) else among)) or stimuli.models
    if agree > len(voters):
        raise UserError(
            f"{agree} models cannot agree among {len(voters)}. Lower `agree=`, or add models "
            "with `duckrabbit stimuli score` (in Python, `score_set`)."
        )
    first, *others = (set(stimuli.scores(name).columns) for name in voters)
    for name, classes in zip(voters[1:], others, strict=True):
        if classes != first:
            raise UserError(
                f"{voters[0]} and {name} have different labels, so they cannot agree. "
                "Name models with the same classes in `among=`."
            )
    return voters


def _resolve_targets(stimuli: StimulusSet, targets: Targets, rows: pd.DataFrame) -> set[str]:
    """Return the targets as the column `label` spells them: label ids, and pairs as "A:B"."""
    names = stimuli.label_names() or {id_: id_ for each in rows["label"] for id_ in each.split(":")}
    known, owner = Labels(tuple(names), tuple(names.values())), describe_set(stimuli)
    return {
        ":".join(resolve_class(name, known, owner) for name in target)
        for target in split_targets(targets)
    }


def _require_confidence(argument: str, value: float, rows: pd.DataFrame) -> None:
    if not 0 <= value <= 1:
        raise UserError(f"`{argument}=` is from 0 to 1, such as 0.75, but is {value}.")
    if rows["machine_p"].isna().all():
        raise UserError("No model gave this set its labels. Give `agree=1` to let them do so.")


def _write_subset(
    stimuli: StimulusSet, manifest: pd.DataFrame, info: dict[str, Any], out: Path
) -> None:
    """Write a new set with the rows of `manifest`, their images, scores and further files."""
    all_cells, kept_cells = (
        set(each.to_numpy(str).ravel()) for each in (stimuli.manifest, manifest)
    )
    # A further file goes with the rows that name it. One that no row names is always kept.
    extra = [file for file in info.get("files", {}) if file in kept_cells or file not in all_cells]
    scores = []
    for entry in info["models"]:
        table = stimuli.scores(entry["name"]).loc[list(manifest["id"])]
        labels = Labels(tuple(entry["labels"]["ids"]), tuple(entry["labels"]["names"]))
        scores.append(Scores(entry, labels, table.to_numpy()))
    with new_folder(out) as folder:
        (folder / IMAGES).mkdir()
        for file in [*manifest["file"], *extra]:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(stimuli.folder / file, folder / file)
        finish_set(folder, manifest, scores, info)
