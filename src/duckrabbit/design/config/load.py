"""Read `study.yaml`, and say on which line a mistake is."""

from collections.abc import Sequence
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.core.io.encoding import read_text
from duckrabbit.core.io.json_files import require_known_version
from duckrabbit.design.config.schema import FILE_NAME, FORMAT_VERSION, StudyFile

Place = tuple[str | int, ...]
_DEEPEST = 10


def read_study_file(folder: Path) -> StudyFile:
    """Read and validate a study's file."""
    path = folder / FILE_NAME
    if not path.is_file():
        raise UserError(
            f"{folder} is not a study: it has no {FILE_NAME}. "
            f"Make one with `duckrabbit init bam-labels {folder} --stimuli SET`."
        )
    lines: dict[Place, int] = {}
    document = _plain(path, _compose(path), (), lines)
    if not isinstance(document, dict):
        raise UserError(f"{path} holds no settings. Compare it with a new `duckrabbit init`.")
    if (version := str(document.get("format_version"))).isdecimal():
        require_known_version(path, int(version), FORMAT_VERSION)
    try:
        return StudyFile.model_validate(document)
    except ValidationError as error:
        # A misspelt key is both unknown and missing, and "unknown" is the useful half.
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise UserError(_explain(path, first, lines)) from None


def _compose(path: Path) -> yaml.Node | None:
    try:
        node: yaml.Node | None = yaml.compose(read_text(path), yaml.SafeLoader)
    except yaml.YAMLError as error:
        where, problem = "", str(error)
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            where, problem = f", line {error.problem_mark.line + 1}", str(error.problem)
        raise UserError(
            f"{path}{where}: this is not valid YAML ({problem}). "
            "Indent with spaces, and put quotes around text that holds ': ' or '#'."
        ) from None
    return node


def _plain(path: Path, node: yaml.Node | None, place: Place, lines: dict[Place, int]) -> Any:
    """Keep every scalar as typed: YAML itself would read the label `no` as false and `010` as 8."""
    if node is None or node.tag == "tag:yaml.org,2002:null":
        return None
    if len(place) > _DEEPEST:
        raise UserError(f"{path}, line {node.start_mark.line + 1}: nested too deeply for a study.")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(path, item, (*place, n), lines) for n, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return node.value
    mapping = {}
    for key, value in node.value:
        name, line = str(key.value), key.start_mark.line + 1
        if name in mapping:
            raise UserError(
                f"{path}, line {line}: '{name}' is already set on line "
                f"{lines[*place, name]}. Keep one of the two."
            )
        lines[*place, name] = line
        mapping[name] = _plain(path, value, (*place, name), lines)
    return mapping


def _explain(path: Path, fault: ErrorDetails, lines: dict[Place, int]) -> str:
    place = fault["loc"]
    line = next((lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in lines), None)
    where = f"{path}, line {line}" if line else str(path)
    key = ".".join(map(str, place))
    match fault["type"]:
        case "extra_forbidden":
            return f"{where}: unknown key '{key}'. {suggest(str(place[-1]), _keys(place[:-1]))}"
        case "missing":
            return f"{where}: the key '{key}' is missing. Add it."
        case "model_type":
            return f"{where}: '{key}' needs indented keys below it: {', '.join(_keys(place))}."
        case "dict_type":
            return f"{where}: '{key}' needs indented keys below it, or {{}} for none."
        case "value_error":
            return f"{where}: '{key}' {fault['ctx']['error']}. Correct it."
    wanted = fault["msg"].split(", unable to")[0].removeprefix("Input ")
    given = "empty" if fault["input"] is None else repr(fault["input"])
    return f"{where}: '{key}' is {given}, but {wanted[0].lower()}{wanted[1:]}. Correct the value."


def _keys(place: Sequence[str | int]) -> list[str]:
    """Return the keys that may stand below `place`."""
    section: Any = StudyFile
    for key in place:
        if get_origin(section) is dict:
            section = get_args(section)[1]
        else:
            section = section.model_fields[key].annotation
        if get_origin(section) in (Annotated, Union, UnionType):
            section = get_args(section)[0]
    return list(getattr(section, "model_fields", ()))
