"""Laying out report.html. It shows what the analysis computed, and computes nothing itself."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jinja2

from duckrabbit.analysis.api import Analysis
from duckrabbit.analysis.base import number_format
from duckrabbit.analysis.data.factors import ALL
from duckrabbit.report import apa, figure_list
from duckrabbit.report.cards import in_order, participant_cards, records, stimulus_cards
from duckrabbit.report.estimates import Block, estimate_rows
from duckrabbit.report.figures.canvas import Gallery
from duckrabbit.report.findings import finding, steering_finding
from duckrabbit.report.methods import methods_paragraph
from duckrabbit.report.tables import guidance_groups, model_rows
from duckrabbit.report.thumbnails import Pictures
from duckrabbit.trials.columns import SIMULATED

# These keep the page quick to write and to open. The CSV files beside it hold everything.
MOST_CARDS, MOST_ILLUSTRATED_CONDITIONS, MOST_TALLIED = 600, 8, 100


def render(analysis: Analysis, pictures: Pictures, gallery: Gallery, files: Iterable[str]) -> str:
    """Return the page. Its figures end up in `gallery`; `files` are the tables beside it."""
    results = analysis.results
    # A condition that has nobody left is shown as it was before exclusion, and marked.
    blocks = results.get("conditions_before_exclusion", {}) | results["conditions"]
    figures = []
    for kind in sorted({block["kind"] for block in blocks.values()}):
        own = {name: block for name, block in blocks.items() if block["kind"] == kind}
        cells = [cell for cell in results["cells"] if cell["kind"] == kind]
        if "rates" in analysis.tables:
            figures += _drawn(
                figure_list.overview(own, analysis.tables["rates"], cells), ALL, kind, gallery
            )
    sections = []
    for place, (name, block) in enumerate(blocks.items()):
        tables = {
            key: t[t["condition"] == name] for key, t in analysis.tables.items() if "condition" in t
        }
        if not len(tables.get("stimuli", ())):
            tables.pop("stimuli", None)
        if place < MOST_ILLUSTRATED_CONDITIONS:
            figures += _drawn(
                figure_list.of_condition(block, tables, pictures), name, block["kind"], gallery
            )
        section = _section(block, tables, pictures, MOST_CARDS // len(blocks))
        sections.append(
            section
            | {
                "name": name,
                "finding": finding(block, results["machine"]),
                "nobody_left": name not in results["conditions"],
            }
        )
    return template("report.html.j2").render(
        results=results,
        sections=sections,
        steering=[steering_finding(effect) for effect in results["steering"]],
        figures=figures,
        most_illustrated=MOST_ILLUSTRATED_CONDITIONS,
        participants=participant_cards(analysis.tables["participants"], analysis.trials, pictures),
        n_participants=len(analysis.tables["participants"]),
        comparison_sentences=[apa.comparison_sentence(test) for test in results["comparisons"]],
        methods=methods_paragraph(results),
        pictures=pictures,
        files=list(files),
    )


def _drawn(
    wanted: Iterable[figure_list.Plate], condition: str, kind: str, gallery: Gallery
) -> list[dict[str, str]]:
    title, simulated = "" if condition == ALL else condition, kind == SIMULATED
    return [
        gallery.add(f"{name} {title}", simulated, draw, *data)
        | {"caption": caption, "title": title}
        for name, caption, draw, data in wanted
    ]


def _section(
    block: Block, tables: figure_list.Tables, pictures: Pictures, room: int
) -> dict[str, Any]:
    section: dict[str, Any] = {
        "block": block,
        "simulated": block["kind"] == SIMULATED,
        "estimates": estimate_rows(block),
        "models": model_rows(block),
        "guidance": guidance_groups(block["guidance"]) if "guidance" in block else [],
        "sentences": apa.condition_sentences(block),
        "cards": [],
        "best_worst": [],
        "free_labels": list(block.get("free_labels", {}).items())[:MOST_TALLIED],
    }
    if "stimuli" in tables:
        section["cards"] = stimulus_cards(
            in_order(tables["stimuli"]), tables["responses"], pictures, room
        )
    if "best_worst" in block:
        groups = list(tables["best_worst"].groupby("stimulus"))[:MOST_TALLIED]
        section["best_worst"] = [(name, _by_image(records(rows))) for name, rows in groups]
    return section


def _by_image(rows: list[dict[str, Any]]) -> list[tuple[str, Mapping[str, Any]]]:
    images: dict[str, dict[str, Any]] = {}
    for row in rows:
        images.setdefault(row["image"], {})[row["question"]] = row
    return sorted(images.items(), key=lambda item: -item[1].get("best", {}).get("count", 0))


def template(name: str) -> jinja2.Template:
    """Return a page that escapes whatever it is given."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["fmt"] = environment.globals["words"] = number_format
    return environment.get_template(name)
