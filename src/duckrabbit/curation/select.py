"""A smaller set from a larger one, by its stored scores. No model is run."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from duckrabbit.core.errors import UserError, require_positive
from duckrabbit.core.io.files import new_folder, require_free_folder
from duckrabbit.core.labels import Labels
from duckrabbit.core.seeds import derive_seed
from duckrabbit.models.base.class_names import resolve_class
from duckrabbit.stimuli.rejected import struck_out
from duckrabbit.stimuli.scores import Scores, consensus
from duckrabbit.stimuli.stimulus_set import (
    COMPANIONS,
    IMAGES,
    StimulusSet,
    open_set,
    require_intact,
)
from duckrabbit.stimuli.write import finish_set


def select_stimuli(
    folder: str | Path,
    out: str | Path,
    *,
    drop: str | Path | Sequence[str | Path] = (),
    agree: int | None = None,
    among: Sequence[str] = (),
    targets: str | Sequence[object] | None = None,
    min_confidence: float | None = None,
    max_confidence: float | None = None,
    per_label: int | None = None,
    balance: bool = False,
    count: int | None = None,
    at_random: bool = False,
    seed: int = 0,
) -> StimulusSet:
    """Copy the stimuli that pass each test, in the order of the arguments, into a new set.

    `drop` holds ids, or files that list them. With `agree`, that many of the set's models (or of
    those `among`) must share their top class, which becomes the machine label. `per_label` caps
    each label, `balance` cuts all to the rarest one's number, and `count` takes the labels in
    turn; these keep the most confident, unless `at_random`. A family goes or stays as one.
    """
    stimuli, out = open_set(folder), Path(out)
    require_free_folder(out)
    require_intact(stimuli)
    for name, value in (("agree", agree), ("per_label", per_label), ("count", count)):
        if value is not None:
            require_positive(name, value)
    if among and agree is None:
        raise UserError("--among names the models that must agree. Give --agree too.")
    manifest, info = stimuli.manifest, dict(stimuli.info)
    if agree is not None:
        info["agreement_among"] = _voters(stimuli, among, agree)
        shared = consensus([stimuli.scores(name) for name in info["agreement_among"]])
        manifest = manifest.assign(**{str(column): shared[column] for column in shared})
    rows = _described(manifest)
    struck = struck_out(stimuli, drop)
    left = rows[~rows["companion"]].groupby("family", sort=False).agg(
        label=("label", "first"), weakest=("machine_p", "min"), strongest=("machine_p", "max"),
        agreeing=("agreeing", "min"), labels=("label", "nunique"),
    )  # fmt: skip
    steps = {"all": len(left)}

    def keep(step: str, passing: Any) -> None:
        nonlocal left
        left = left[passing]
        steps[step] = len(left)
        if left.empty:
            tally = ", ".join(f"{name}: {number}" for name, number in steps.items())
            raise UserError(f"No stimulus of {folder} is left ({tally}). Ask for less.")

    keep("drop" if struck else "all", ~left.index.isin(rows["family"][rows["id"].isin(struck)]))
    if agree is not None:
        keep("agree", (left["agreeing"] >= agree) & (left["labels"] == 1))
    if targets is not None:
        keep("targets", left["label"].isin(_labels(stimuli, targets, rows)))
    if min_confidence is not None:
        keep("min_confidence", left["weakest"] >= _probability(min_confidence, rows))
    if max_confidence is not None:
        keep("max_confidence", left["strongest"] <= _probability(max_confidence, rows))
    left["lot"] = [derive_seed(seed, "select", family) for family in left.index]
    left["doubt"] = 0 if at_random else -left["weakest"]
    left = left.sort_values(["doubt", "lot"])
    left["turn"] = left.groupby("label").cumcount()
    if per_label is not None:
        keep("per_label", left["turn"] < per_label)
    if balance:
        keep("balance", left["turn"] < left["label"].value_counts().min())
    if count is not None:
        keep("count", left.index.isin(left.sort_values("turn", kind="stable").index[:count]))
    kept = rows["family"].isin(left.index)
    # One original may serve several stimuli, though it is listed with the first alone.
    kept |= (rows["variant"] == "original") & rows["source"].isin(rows["source"][kept])
    kept &= ~rows["id"].isin(struck)
    rule = {
        "drop": sorted(struck), "agree": agree, "targets": targets and str(targets),
        "min_confidence": min_confidence,
        "max_confidence": max_confidence, "per_label": per_label, "balance": balance,
        "count": count, "at_random": at_random, "seed": seed,
    }  # fmt: skip
    record = {"from": str(folder), **rule, "left_after": steps}
    info["selections"] = [*info.get("selections", []), record]
    _copy(stimuli, manifest[kept].reset_index(drop=True), info, out)
    return open_set(out)


def _described(manifest: pd.DataFrame) -> pd.DataFrame:
    """Add what the tests need, whichever columns the set has."""
    texts = ["id", "target_a", "target_b", "machine_label", "family", "variant", "source", "folder"]
    rows = manifest.reindex(columns=texts, fill_value="")
    rows[["machine_p", "agreeing"]] = manifest.reindex(columns=["machine_p", "agreeing"])
    single = rows["machine_label"].where(rows["machine_label"] != "", rows["folder"])
    return rows.assign(
        family=rows["family"].where(rows["family"] != "", rows["id"]),
        label=single.where(rows["target_b"] == "", rows["target_a"] + ":" + rows["target_b"]),
        companion=rows["variant"].isin(COMPANIONS) & (rows["family"] != ""),
    )


def _voters(stimuli: StimulusSet, among: Sequence[str], agree: int) -> list[str]:
    voters = list(dict.fromkeys(among)) or stimuli.models
    if agree > len(voters):
        raise UserError(
            f"{agree} models cannot agree among {len(voters)}. "
            "Lower --agree, or add models with `duckrabbit stimuli score`."
        )
    first, *others = (set(stimuli.scores(name).columns) for name in voters)
    for name, classes in zip(voters[1:], others, strict=True):
        if classes != first:
            raise UserError(
                f"{voters[0]} and {name} have different labels, so they cannot agree. "
                "Name models with the same classes in --among."
            )
    return voters


def _labels(stimuli: StimulusSet, targets: str | Sequence[object], rows: pd.DataFrame) -> set[str]:
    names = {id_: id_ for label in rows["label"] for id_ in label.split(":")}
    names = stimuli.label_names() or names
    known = Labels(tuple(names), tuple(names.values()))
    items = targets.split(",") if isinstance(targets, str) else map(str, targets)
    return {
        ":".join(
            resolve_class(part.strip(), known, str(stimuli.folder)) for part in item.split(":")
        )
        for item in items
    }


def _probability(value: float, rows: pd.DataFrame) -> float:
    if not 0 <= value <= 1:
        raise UserError(f"A confidence is from 0 to 1, such as 0.75, but is {value}.")
    if rows["machine_p"].isna().all():
        raise UserError("No model gave this set its labels. Give --agree 1 to let them do so.")
    return value


def _copy(stimuli: StimulusSet, manifest: pd.DataFrame, info: dict[str, Any], out: Path) -> None:
    before, after = (set(table.to_numpy(str).ravel()) for table in (stimuli.manifest, manifest))
    # A file that no row names belongs to the whole set.
    extra = [file for file in info.get("files", {}) if file in after or file not in before]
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
