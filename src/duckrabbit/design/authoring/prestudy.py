"""Turn a pre-study's answers into the files that the next study reads."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.csv_files import read_text_table, write_table
from duckrabbit.core.io.files import new_file
from duckrabbit.design.authoring.competitive_foils import (
    Suggested,
    competitive_conditions,
    write_foil_files,
)
from duckrabbit.design.authoring.wordnet_similarity import plain, synonyms
from duckrabbit.design.conditions.items import Item, read_sets, vocabulary
from duckrabbit.design.conditions.stimulus_selection import grouped
from duckrabbit.design.config.load import read_study_file
from duckrabbit.design.config.schema import FILE_NAME
from duckrabbit.design.study import study_folder

CASES = ("best", "worst")
STAND_IN = "stand-in"
_UNMATCHED_SHOWN = 6


@dataclass(frozen=True)
class Fed:
    """The `files` written, from the answers of how many `participants`, and what to look at."""

    files: tuple[Path, ...]
    participants: int
    notes: tuple[str, ...]


def feed_study(trials: pd.DataFrame, study: str | Path, *, overwrite: bool = False) -> Fed:
    """Give `study` the result of a best-and-worst or free-label pre-study.

    Best and worst images go to best.csv and worst.csv, and free labels to the competitive foils.
    Practice, repeats and excluded participants are left out. Files that exist are replaced only
    with `overwrite`, unless they are the stand-ins that `init` wrote.
    """
    folder, answers = study_folder(study), _usable(trials)
    question = answers.get("question", pd.Series("", answers.index)).fillna("").astype(str)
    if question.isin(CASES).any():
        answers = answers[question.isin(CASES)]
        files, notes = _feed_cases(answers, folder, overwrite)
    elif question.str.startswith("free_").any():
        answers = answers[question.str.startswith("free_")]
        files, notes = _feed_foils(answers, folder, overwrite)
    else:
        raise UserError(
            "These trials hold no usable answers to a `question` named best, worst or free_1. "
            "Give the trials of a study made from dujmovic-best-worst or dujmovic-free-labels."
        )
    if (answers.get("kind", pd.Series()) == "simulated").any():
        notes.append("These answers are simulated, so the result is good for a rehearsal only.")
    return Fed(tuple(files), answers["participant"].nunique(), tuple(notes))


def write_cases(folder: Path, rows: Mapping[str, Sequence[Mapping[str, object]]]) -> list[Path]:
    """Write best.csv and worst.csv."""
    paths = [folder / f"{case}.csv" for case in CASES]
    for case, path in zip(CASES, paths, strict=True):
        with new_file(path, overwrite=True) as scratch:
            write_table(scratch, pd.DataFrame(rows[case]))
    return paths


def holds_stand_ins(path: Path) -> bool:
    """Say whether a list of stimuli is still the one that `init` wrote."""
    source = read_text_table(path, required=("stimulus",)).get("source")
    return source is not None and bool((source == STAND_IN).all())


def _usable(trials: pd.DataFrame) -> pd.DataFrame:
    def filled(column: str) -> "pd.Series[bool]":
        text = trials.get(column, pd.Series("", trials.index)).astype(object).fillna("").astype(str)
        return text != "" if column in ("response", "excluded") else text.str.lower() == "true"

    people = trials.get("kind", pd.Series("", trials.index)) != "model"
    usable = trials[
        people & filled("response") & ~(filled("excluded") | filled("practice") | filled("repeat"))
    ]
    # Simulated observers are never pooled with people.
    human = usable.get("kind", pd.Series("human", usable.index)) != "simulated"
    return usable[human] if human.any() else usable


def _feed_cases(
    answers: pd.DataFrame, folder: Path, overwrite: bool
) -> tuple[list[Path], list[str]]:
    file = read_study_file(folder)
    for case in CASES:
        if (path := folder / f"{case}.csv").exists() and not (overwrite or holds_stand_ins(path)):
            raise UserError(f"{path} already holds a result. Pass --overwrite to replace it.")
    items = {item.id: item for item in read_sets(folder, file.stimuli)}
    votes: dict[str, Counter[str]] = {case: Counter() for case in CASES}
    asked = answers.get("prompt_label", pd.Series(None, answers.index, dtype=object))
    for case, image, label in zip(answers["question"], answers["response"], asked, strict=True):
        # A group may have been filled up with images of other labels.
        if image in items and (pd.isna(label) or label in ("", items[image].label)):
            votes[case][image] += 1
    voted = [item for item in items.values() if votes["best"][item.id] + votes["worst"][item.id]]
    _require_overlap(bool(voted), folder)
    rows: dict[str, list[dict[str, object]]] = {case: [] for case in CASES}
    notes = []
    for group in grouped(voted, lambda item: item.label):
        name = vocabulary(group).get(group[0].label, "")
        best = _most_chosen(group, votes["best"], votes["worst"])
        worst = _most_chosen(
            [i for i in group if i != best] or group, votes["worst"], votes["best"]
        )
        if best == worst:
            notes.append(f"'{name}' has only one image, which is both its best and its worst.")
        for case, item in zip(CASES, (best, worst), strict=True):
            counts = [votes[case][other.id] for other in group]
            own = votes[case][item.id]
            if sum(count >= own for count in counts) > 1:
                notes.append(f"The {case} image of '{name}' did not win outright.")
            source = f"{own} of {sum(counts)} votes"
            rows[case].append({"stimulus": item.id, "label": name, "source": source})
    selects = [level.select for f in file.factors.values() for level in f.levels.values()]
    if not {select.file for select in (file.select, *selects)} & {f"{c}.csv" for c in CASES}:
        notes.append(f"{FILE_NAME} reads neither file yet. Add `select: {{file: best.csv}}`.")
    return write_cases(folder, rows), notes


def _most_chosen(group: Sequence[Item], votes: Counter[str], against: Counter[str]) -> Item:
    return max(group, key=lambda item: (votes[item.id], -against[item.id]))


def _feed_foils(
    answers: pd.DataFrame, folder: Path, overwrite: bool
) -> tuple[list[Path], list[str]]:
    conditions = competitive_conditions(folder)
    said: dict[str, Counter[str]] = defaultdict(Counter)
    given = zip(answers["participant"], answers["stimulus"], answers["response"], strict=True)
    # A person counts once for a label, however they spell it.
    for _, stimulus, text in dict.fromkeys((p, s, plain(str(text))) for p, s, text in given):
        said[stimulus][text] += 1
    suggested = {}
    for condition in conditions:
        lookup = {
            word: id_ for id_, name in condition.names.items() for word in synonyms(id_, name)
        }
        lookup |= {plain(name): id_ for id_, name in condition.names.items()}
        for unit in condition.units:
            suggested[unit.first.id] = _suggested(said.get(unit.first.id, Counter()), lookup)
    _require_overlap(bool(said.keys() & suggested.keys()), folder)
    notes = []
    if unseen := len(suggested.keys() - said.keys()):
        notes.append(f"{unseen} stimuli were not in the pre-study, so their foils are automatic.")
    return write_foil_files(folder, conditions, suggested, overwrite=overwrite), notes


def _suggested(said: Counter[str], lookup: Mapping[str, str]) -> Suggested:
    labels: Counter[str] = Counter()
    unmatched = []
    for text, count in said.most_common():
        # "Old table lamp" is a table lamp.
        endings = (" ".join(text.split()[start:]) for start in range(len(text.split())))
        if label := next((lookup[ending] for ending in endings if ending in lookup), None):
            labels[label] += count
        elif text:
            unmatched.append(f"{text} ({count})")
    return Suggested([label for label, _ in labels.most_common()], unmatched[:_UNMATCHED_SHOWN])


def _require_overlap(found: bool, folder: Path) -> None:
    if not found:
        raise UserError(
            f"None of the pre-study's images is a stimulus of {folder}. Start both studies from "
            "the same set."
        )
