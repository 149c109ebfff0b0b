"""A study's answers as a Psych-DS dataset, for a repository such as OSF."""

import json
import re
import shutil
from importlib import metadata
from pathlib import Path

import pandas as pd

from duckrabbit.collect.export.codebook import FACTOR, MEANINGS, UNITS
from duckrabbit.collect.export.trials import export_trials
from duckrabbit.collect.manage import export_participants
from duckrabbit.core.errors import UserError
from duckrabbit.core.io.csv_files import write_table
from duckrabbit.core.io.files import new_folder, require_free_folder
from duckrabbit.core.io.json_files import write_json
from duckrabbit.design.config.load import read_study_file
from duckrabbit.design.study import study_folder
from duckrabbit.trials.write import write_trials


def write_psychds(
    study: str | Path, out: str | Path, *, exclusions: bool = True, models: bool = False
) -> Path:
    """Write the answers, the participants and the stimuli shown to the new folder `out`.

    It is made for sharing, so it holds no recruiter's id, no payment and no time of day.
    """
    folder, out = study_folder(study), Path(out)
    require_free_folder(out)
    title = read_study_file(folder).title if exclusions else folder.resolve().name
    trials = export_trials(folder, exclusions=exclusions, models=models)
    if trials.empty:
        raise UserError(f"Nobody has answered in {folder} yet, so there is no dataset to write.")
    # A recruiter knows when each of its people took part, and could find them by that.
    trials = trials.drop(columns="stored_at")
    persons = export_participants(folder, exclusions=exclusions).query("not preview")
    persons = persons.drop(columns=["preview", "paid", "consented_at", "completed_at"])
    name = re.sub("[^A-Za-z0-9]", "", title.title())[:40] or "study"
    with new_folder(out) as scratch:
        trial_file, person_file = (
            scratch / "data" / f"study-{name}_description-{part}_data.csv"
            for part in ("trials", "participants")
        )
        write_trials(_with_images(trials, scratch / "materials"), trial_file)
        write_table(person_file, persons)
        headers = [pd.read_csv(file, nrows=0).columns for file in (trial_file, person_file)]
        description = (
            f"Answers in the visual experiment '{title}'. {trial_file.name} has one row an answer, "
            f"and {person_file.name} one row for each person who consented."
        )
        write_json(
            scratch / "dataset_description.json",
            {
                "@context": "https://schema.org/",
                "@type": "Dataset",
                "name": title,
                "description": description,
                "measurementTechnique": f"duckrabbit {metadata.version('duckrabbit')}",
                "variableMeasured": [
                    _variable(n) for n in dict.fromkeys([*headers[0], *headers[1]])
                ],
            },
        )
        (scratch / "README.md").write_text(
            f"# {title}\n\n{description} dataset_description.json explains each column, and "
            "materials/ holds the stimuli. Rows whose `kind` is `simulated` or `model` are not "
            f"people's.\n\n    duckrabbit analyze data/{trial_file.name} --out report\n",
            encoding="utf-8",
        )
    return out


def _variable(name: str) -> dict[str, str]:
    unit = {"unitText": UNITS[last]} if (last := name.rpartition("_")[2]) in UNITS else {}
    return {
        "@type": "PropertyValue",
        "name": name,
        "description": MEANINGS.get(name, FACTOR),
        **unit,
    }


def _with_images(trials: pd.DataFrame, materials: Path) -> pd.DataFrame:
    """Copy each image that was judged or offered, keeping together those that lay together."""
    if "image_file" not in trials:
        return trials
    folders: dict[Path, Path] = {}
    copies: dict[str, str] = {}
    shown = trials.filter(["image_file", "options", "views"]).fillna("").drop_duplicates()
    for file, *lists in shown.query("image_file != ''").itertuples(index=False):
        image = Path(file)
        target = folders.setdefault(image.parent, materials / f"images-{len(folders) + 1}")
        others = [f"{id_}.png" for ids in lists if ids for id_ in json.loads(ids)]
        for source in (image, *(image.parent / name for name in others if "/" not in name)):
            if not (target / source.name).exists() and source.is_file():
                target.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target / source.name)
        copies[file] = str(target / image.name) if image.is_file() else ""
    return trials.assign(image_file=trials["image_file"].map(copies))
