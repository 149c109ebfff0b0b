"""Lay out report.html. It shows what the analysis computed, and computes nothing itself."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from duckrabbit.analysis.api import Analysis
from duckrabbit.analysis.base import number_format
from duckrabbit.analysis.base.built_in import Row, Tables
from duckrabbit.analysis.data.condition_data import Block
from duckrabbit.analysis.summary import ConditionResults, Summary
from duckrabbit.report.cards import participant_cards, sort_stimuli, stimulus_cards
from duckrabbit.report.figure_list import MOST_ILLUSTRATED_CONDITIONS, draw_figures
from duckrabbit.report.figures.canvas import Gallery
from duckrabbit.report.methods import methods_paragraph
from duckrabbit.report.thumbnails import Pictures
from duckrabbit.trials.columns import SIMULATED

# This keeps the page quick to write and to open. The CSV files beside it hold every stimulus.
_MOST_STIMULUS_CARDS = 600
_IMPORT_MACROS = '{% from "parts.html.j2" import estimate, heading, mean, picture %}'


def render(
    analysis: Analysis, summary: Summary, pictures: Pictures, gallery: Gallery, files: Iterable[str]
) -> str:
    """Return the page. Its figures are also added to `gallery`. `files` names the CSV files."""
    conditions = [
        summary.condition(name, block, _tables_of(name, analysis.tables))
        for name, block in summary.blocks().items()
    ]
    figures = draw_figures(summary, conditions, pictures, gallery)
    participants = participant_cards(analysis.tables["participants"], analysis.trials, pictures)
    n_cards = _MOST_STIMULUS_CARDS // len(conditions)
    return template("report.html.j2").render(
        results=summary.results,
        sections=[_section(condition, pictures, n_cards) for condition in conditions],
        overall_findings=summary.overall_findings(),
        comparison_sentences=summary.comparison_sentences(),
        figures=figures,
        most_illustrated=MOST_ILLUSTRATED_CONDITIONS,
        exclusion_headers=[s.exclusions_header for s in summary.statistics if s.exclusions_header],
        exclusion_row=lambda name, block: _exclusion_row(summary.condition(name, block)),
        participants=participants,
        n_participants=len(analysis.tables["participants"]),
        methods=methods_paragraph(summary),
        pictures=pictures,
        files=list(files),
    )


def template(name: str) -> jinja2.Template:
    """Return a template from the folder `templates`. It escapes every value that it is given."""
    return _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["fmt"] = number_format
    return environment


@cache
def _statistic_template(source: str) -> jinja2.Template:
    return _environment().from_string(_IMPORT_MACROS + source)


def _tables_of(condition: str, tables: Tables) -> Tables:
    """Return one condition's rows of each table, with the stimuli in the order of the report."""
    selected = {
        name: table[table["condition"] == condition]
        for name, table in tables.items()
        if "condition" in table
    }
    if "stimuli" in selected:
        selected["stimuli"] = sort_stimuli(selected["stimuli"])
    return selected


def _section(condition: ConditionResults, pictures: Pictures, n_cards: int) -> dict[str, Any]:
    """Return all that the templates show of one condition."""
    context, computed, models = condition.context, condition.computed(), condition.models()
    section = {
        "name": condition.name,
        "block": condition.block,
        "simulated": condition.block["kind"] == SIMULATED,
        "nobody_left": condition.nobody_left,
        "finding": condition.finding(),
        "sentences": condition.apa_sentences(),
        "estimates": condition.estimates(),
        "baseline_notes": [note for s, result in computed if (note := s.baseline_note(result))],
        "footnotes": [text for s, result in computed for text in s.footnotes(result, context)],
        "models": models,
        "model_headers": [h for s, _ in computed for h in s.model_headers if _shown(h[0], models)],
        "model_footnotes": [
            t for s, result in computed for t in s.model_footnotes(result, context)
        ],
        "cards": _cards(condition, pictures, n_cards),
        "sorted_by_agreement": _has_agreement(context.tables),
        "card_legends": [s.card_legend for s, _ in computed if s.card_legend],
    }
    given = {"section": section, "context": context, "pictures": pictures}
    parts = [
        Markup(_statistic_template(s.section).render(given, statistic=s, result=result))
        for s, result in computed
        if s.section
    ]
    return section | {"statistics_own_parts": parts}


def _shown(column: str, models: list[Block]) -> bool:
    """Say whether the table of models shows a column: only if its first model has that column."""
    return bool(models) and column in models[0]


def _cards(condition: ConditionResults, pictures: Pictures, n_cards: int) -> list[Block]:
    """Return the cards of a condition's stimuli, each with the parts of its caption."""
    tables, statistics = condition.context.tables, [each for each, _ in condition.computed()]
    if not len(tables.get("stimuli", ())):
        return []
    cards = stimulus_cards(tables["stimuli"], tables["responses"], pictures, n_cards)
    for card in cards:
        parts = (statistic.card_caption(card, pictures.name) for statistic in statistics)
        card["caption"] = [part for part in parts if part]
    return cards


def _has_agreement(tables: Tables) -> bool:
    """Say whether `sort_stimuli` had any agreement to sort this condition's stimuli by."""
    stimuli = tables.get("stimuli")
    return stimuli is not None and "agreement" in stimuli and bool(stimuli["agreement"].count())


def _exclusion_row(condition: ConditionResults) -> list[Row | None]:
    """Return the first estimate of each statistic that the Exclusions section shows."""
    return [
        next(iter(statistic.estimates(condition.block[statistic.name], condition.context)))
        if statistic.name in condition.block
        else None
        for statistic in condition.statistics
        if statistic.exclusions_header
    ]
