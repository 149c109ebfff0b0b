"""Start a study from a template."""

import json
import os
from pathlib import Path
from typing import Any

import jinja2

from duckrabbit.core.errors import UserError, require_positive, suggest
from duckrabbit.core.io.files import Paths, as_paths, new_folder, require_free_folder
from duckrabbit.design.authoring import assets
from duckrabbit.design.authoring.competitive_foils import propose_foils
from duckrabbit.design.authoring.template_context import Fit
from duckrabbit.design.conditions.items import read_sets
from duckrabbit.design.config.hosting import new_code
from duckrabbit.design.config.schema import FILE_NAME, FORMAT_VERSION
from duckrabbit.design.study import open_study
from duckrabbit.stimuli.stimulus_set import open_set

_TEMPLATES, _SUFFIX = Path(__file__).parent / "templates", ".yaml.j2"
_DIGIT_FILES = {
    "catch digits": assets.write_catch_digits,
    "catch yes and no": assets.write_catch_yes_no,
    "example digits": assets.write_example_digits,
}


def template_names() -> list[str]:
    """Return the names that `init_study` accepts."""
    return sorted(path.name.removesuffix(_SUFFIX) for path in _TEMPLATES.glob(f"[!_]*{_SUFFIX}"))


def init_study(
    template: str,
    folder: str | Path,
    *,
    stimuli: Paths = (),
    examples: str | Path | None = None,
    per_participant: int | None = None,
    one_sitting: bool = False,
    seed: int = 0,
) -> Path:
    """Write a new study folder that suits the set or sets `stimuli`, and return the folder.

    Without a set, the study is written for one that is yet to be made in `folder/stimuli`.
    `examples` is a folder of photographs, with a sub-folder for each label. Where there are more
    stimuli than `per_participant`, each person gets a subset. With `one_sitting`, both rounds of
    `bam-pairs` follow each other in one visit.
    """
    if template not in (known := template_names()):
        raise UserError(f"Unknown template '{template}'. {suggest(template, known, most=30)}")
    if per_participant is not None:
        require_positive("per_participant", per_participant)
    if one_sitting and template != "bam-pairs":
        raise UserError(f"{template} has one round. Leave out --one-sitting, or take bam-pairs.")
    folder = Path(folder)
    require_free_folder(folder)
    roots = [open_set(name).folder.resolve() for name in as_paths(stimuli)]
    places = [Path(os.path.relpath(root, folder.resolve())).as_posix() for root in roots]
    fit = Fit(read_sets(folder, places), most_trials=per_participant, one_sitting=one_sitting)
    photographs = {}
    if examples is not None:
        if not roots:
            raise UserError("--examples needs --stimuli, which says what the labels are. Add it.")
        photographs = assets.find_photographs(Path(examples), fit.labels, fit.names)
        fit.photographs = {label: len(paths) for label, paths in photographs.items()}
    text = _render(template, fit, places[0] if len(places) == 1 else places or "stimuli", seed)
    if photographs and "photographs" not in fit.needs:
        raise UserError(f"{template} shows no example photographs. Leave out --examples.")

    # The scratch folder lies beside the study's, so the same relative paths reach the sets.
    with new_folder(folder) as scratch:
        (scratch / FILE_NAME).write_text(text, encoding="utf-8")
        assets.write_photographs(scratch, photographs)
        for need in fit.needs & _DIGIT_FILES.keys():
            _DIGIT_FILES[need](scratch)
        if roots:
            _complete(scratch, fit, template)
    return folder


def _render(template: str, fit: Fit, stimuli: str | list[str], seed: int) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["yaml"] = _as_yaml
    environment.globals |= {"fit": fit, "new_code": new_code}
    loaded = environment.get_template(template + _SUFFIX)
    values = {"format_version": FORMAT_VERSION, "stimuli": stimuli, "seed": seed}
    # The notes stand at the top of the file, and a first pass collects them.
    loaded.render(values)
    return loaded.render(values)


def _as_yaml(value: Any) -> str:
    """JSON is valid YAML, whatever characters a path or a label holds."""
    return json.dumps(value, ensure_ascii=False)


def _complete(scratch: Path, fit: Fit, template: str) -> None:
    """Write what depends on the stimuli, and make sure that the study can run."""
    try:
        if "cases" in fit.needs:
            assets.write_stand_in_cases(scratch, fit.fooling)
        if "foils" in fit.needs:
            propose_foils(scratch)
        open_study(scratch)
    except UserError as error:
        cause = str(error).removeprefix(str(scratch / FILE_NAME)).lstrip(":, ")
        raise UserError(f"This set does not suit {template}: {cause}") from None
