"""The report that `align` writes. It shows results.json, and computes nothing itself."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from duckrabbit.report import number_format
from duckrabbit.report.estimates import Block
from duckrabbit.report.figures import alignment as figures
from duckrabbit.report.figures.canvas import Gallery
from duckrabbit.report.number_format import counted, number, percent
from duckrabbit.report.page import template
from duckrabbit.report.write import FIGURES, REPORT
from duckrabbit.trials.columns import HUMAN, SIMULATED

__all__ = ["REPORT", "findings", "write_alignment_report"]


def write_alignment_report(folder: Path, results: Block, images: pd.DataFrame) -> None:
    """Write report.html and its figures into an existing folder."""
    gallery = Gallery()
    drawn = [
        gallery.add(name, results["simulated"], *drawing) | {"caption": caption}
        for name, caption, *drawing in _plates(results, images)
    ]
    page = template("alignment.html.j2").render(
        results=results,
        findings=findings(results),
        figures=drawn,
        levels={level: figures.NAMES[level] for level in _levels(results)},
        noun=_noun(results),
    )
    (folder / REPORT).write_text(page, encoding="utf-8")
    (folder / FIGURES).mkdir()
    for name, content in gallery.files.items():
        (folder / FIGURES / name).write_bytes(content)


def findings(results: Block) -> list[Markup]:
    """Say what was found, each figure with what it should be compared to."""
    test, noun, shown = results["split"]["test"], _noun(results), _levels(results)
    whose = {"base": "the base model", "group": "the group's", "individual": "their own"}
    rates = [
        Markup("{} <strong>{}</strong> (NLL {})").format(
            whose[level], percent(results[level]["accuracy"]), number(results[level]["nll"])
        )
        for level in shown
    ]
    said = [
        Markup(
            "Of {} by {}s to {}, the share predicted is: {}. Guessing gives {} (NLL {})."
        ).format(
            counted(test["n_trials"], "answer"),
            noun,
            counted(test["n_images"], "unseen image"),
            Markup("; ").join(rates),
            percent(results["guessing"]["accuracy"]),
            number(results["guessing"]["nll"]),
        )
    ]
    if control := results["own_against_others"]:
        ends = control["gain"]["ci"]["nll"]
        verdict = "" if ends and ends[0] > 0 else " That does not show the models to be personal."
        said.append(
            Markup(
                "For <strong>{} of {}</strong>, their own model does better than the others' on "
                "average. The others' NLL minus their own is {} {}.{}"
            ).format(
                control["n_own_better"],
                counted(control["n_participants"], noun),
                number_format.fine(control["gain"]["nll"]),
                number_format.interval(ends, "fine"),
                verdict,
            )
        )
    return said


def _plates(results: Block, images: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    noun = _noun(results)
    each = f" Each grey line is one {noun}." if results["participants"] else ""
    caption = f"Prediction of the held-out answers, with 95% intervals.{each}"
    yield "levels", caption, figures.levels, results, _levels(results)
    if results["own_against_others"]:
        caption = f"A {noun} below the diagonal is predicted better by their own model."
        yield "own against others", caption, figures.own_against_others, results["participants"]
    if entropy := results["entropy"]:
        caption = "Does the model hesitate where the answers vary? Each point is a test image."
        enough = images[images["n_answers"] >= entropy["fewest_answers"]]
        yield "entropy", caption, figures.entropies, enough
    if results["clusters"]:
        caption = f"{noun.capitalize()}s whose models answer alike lie close together."
        yield "clusters", caption, figures.people_map, results["clusters"]


def _levels(results: Block) -> list[str]:
    personal = any(own["personal"] for own in results["participants"].values())
    return ["base", "group", *["individual"] * personal]


def _noun(results: Block) -> str:
    return number_format.noun(SIMULATED if results["simulated"] else HUMAN)
