"""The methods by name. Their settings load without torch, and their code when first used."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from importlib import import_module
from typing import TYPE_CHECKING, Any

from duckrabbit.core.errors import UserError, suggest
from duckrabbit.synthesis.base.settings import Settings

if TYPE_CHECKING:
    from duckrabbit.synthesis.base.method import Method


@dataclass(frozen=True)
class Entry:
    """Where a method's two classes are, as `module:Class` within this package."""

    settings: str
    method: str
    summary: str


def _package(name: str, summary: str) -> Entry:
    title = name.title()
    return Entry(f"{name}.settings:{title}Settings", f"{name}.method:{title}Method", summary)


METHODS = {
    "boundary": Entry(
        "diffusion.settings:DiffusionSettings",
        "diffusion.method:Boundary",
        "Images between two classes.",
    ),
    "controversial": Entry(
        "diffusion.settings:DiffusionSettings",
        "diffusion.method:Controversial",
        "Images on which two models disagree.",
    ),
    "noise": _package("noise", "Television static that a model is sure of."),
    "perturb": _package("perturb", "Your images, changed within a budget, and their controls."),
    "evolve": _package("evolve", "Patterns or static evolved to fool a model, without gradients."),
    "jsma": _package("jsma", "Images whose label a few changed pixels turn."),
    "patch": _package("patch", "Images whose label a small patch near a corner turns."),
    "object": Entry(
        "objects.settings:ObjectSettings",
        "objects.method:ObjectMethod",
        "Textured 3D objects, or photographs, that fool a model from any viewpoint.",
    ),
}


def settings_class(method: str) -> type[Settings]:
    """Return the dataclass of a method's settings."""
    found: type[Settings] = _load(_entry(method).settings)
    return found


def method_class(method: str) -> "type[Method[Any]]":
    """Return the class that proposes a method's images."""
    found: type[Method[Any]] = _load(_entry(method).method)
    return found


def resolve_settings(method: str, given: Settings | Mapping[str, Any] | None) -> Settings:
    """Return a method's settings, from its own dataclass or from the values that differ."""
    kind = settings_class(method)
    if isinstance(given, Settings):
        if not isinstance(given, kind):
            raise UserError(f"{method} takes {kind.__name__}, not {type(given).__name__}.")
        return given
    known = [setting.name for setting in fields(kind)]
    for name in given or {}:
        if name not in known:
            raise UserError(f"{method} has no setting '{name}'. {suggest(name, known, most=30)}")
    return kind(**(given or {}))


def _entry(method: str) -> Entry:
    if method not in METHODS:
        raise UserError(f"Unknown method '{method}'. {suggest(method, METHODS)}")
    return METHODS[method]


def _load(place: str) -> Any:
    module, name = place.split(":")
    return getattr(import_module(f"{__package__}.{module}"), name)
