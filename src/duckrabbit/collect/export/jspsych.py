"""A study as a jsPsych 8 experiment, for labs whose host is JATOS or Pavlovia."""

import json
import math
import re
import shutil
from pathlib import Path
from typing import Any

from duckrabbit.core.errors import UserError, require_positive
from duckrabbit.core.io.files import new_folder
from duckrabbit.core.io.json_files import write_json
from duckrabbit.design.conditions.items import Item
from duckrabbit.design.protocol import payloads
from duckrabbit.design.protocol.to_table import image_of, question_names, trial_columns
from duckrabbit.design.study import Study, open_study
from duckrabbit.design.trial_lists.sequence import plan_trials
from duckrabbit.design.trial_lists.trial import Trial

FORMAT_VERSION = 1
_HERE = Path(__file__).parent
# The bundle draws and times its trials with the modules of our own page.
_SHARED = (
    "calibration", "chooser", "footer", "frames", "images", "pixels", "screens", "setting",
    "tasks", "trial",
)  # fmt: skip
_LISTS = 100


def write_jspsych_bundle(study: str | Path, out: str | Path, *, lists: int | None = None) -> Path:
    """Write a new folder that any static host can serve, and return it.

    It holds `lists` trial lists, the same that `serve` would deal first: by default as many as
    `recruit.participants`, or else 100, rounded up so that every cell has equally many.
    """
    checked, out = open_study(study), Path(out)
    file, cells = checked.file, len(checked.cells)
    if file.pairs and file.pairs.one_sitting:
        raise UserError(
            "A bundle's lists are fixed, so it cannot adapt or make a second round. Run this study "
            "with `duckrabbit serve` and `duckrabbit loop`."
        )
    lists = (file.recruit.participants or _LISTS) if lists is None else lists
    require_positive("lists", lists)
    lists = cells * math.ceil(lists / cells)
    with new_folder(out) as scratch:
        shutil.copytree(_HERE / "jspsych_files", scratch, dirs_exist_ok=True)
        for name in (*(f"{module}.js" for module in _SHARED), "style.css"):
            shutil.copyfile(_HERE.parent / "static" / name, scratch / name)
        settings = {
            "format_version": FORMAT_VERSION,
            "study": payloads.study_payload(checked),
            "closing": payloads.debrief_payload(checked) | {"code": file.recruit.codes.completed},
            "exclude": file.exclude.model_dump(),
            "lists": lists,
        }
        write_json(scratch / "study.json", settings)
        _write_lists(checked, lists, scratch)
    return out


def _write_lists(study: Study, count: int, folder: Path) -> None:
    files = {id_: _file_name(item) for id_, item in study.items.items()}
    (folder / "lists").mkdir()
    (folder / "images").mkdir()
    used: set[str] = set()
    for slot in range(count):
        trials = plan_trials(study, slot)
        used.update(image for trial in trials for image in trial.images)
        text = json.dumps([_entry(trial, files) for trial in trials], separators=(",", ":"))
        (folder / "lists" / f"{slot}.json").write_text(text, encoding="utf-8")
    for image in used:
        shutil.copyfile(study.items[image].path, folder / files[image])


def _entry(trial: Trial, files: dict[str, str]) -> dict[str, Any]:
    return {
        "shown": payloads.trial_payload(trial),
        "files": [files[image] for image in trial.images],
        "options": trial.options,
        "questions": question_names(trial),
        "columns": trial_columns(trial) | {"image_file": files[image_of(trial)]},
    }


def _file_name(item: Item) -> str:
    """The report finds a stimulus by its id. Any other image's id would give away its label."""
    stem = item.id if re.fullmatch(r"[A-Za-z0-9_-]+", item.id) else item.sha256[:16]
    return f"images/{stem}{item.path.suffix.lower()}"
