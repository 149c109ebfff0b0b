"""Which figures a report has, and what each caption says."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from duckrabbit.analysis.base.number_format import noun
from duckrabbit.analysis.measures.guidance_outcomes import ENOUGH_ANSWERS
from duckrabbit.analysis.measures.pairwise_agreement import MOST_PEOPLE_IN_MATRIX
from duckrabbit.report.cards import in_order, stimulus_cards
from duckrabbit.report.estimates import Block
from duckrabbit.report.figures import guidance, observers, participants, stimuli
from duckrabbit.report.tables import guidance_groups
from duckrabbit.report.thumbnails import Pictures

Tables = Mapping[str, pd.DataFrame]
Plate = tuple[str, str, Callable[..., Figure], tuple[Any, ...]]
"""A figure's name, its caption, the function that draws it, and what that is given."""

_HISTOGRAMS, _MOST_CONDITIONS = 12, 40


def overview(
    blocks: Mapping[str, Block], rates: pd.DataFrame, cells: list[Block]
) -> Iterator[Plate]:
    """Yield the figures that span the conditions of one kind of observer."""
    paired = [(name, block["pairs"]) for name, block in blocks.items() if "pairs" in block]
    if len(paired) > 1:
        caption = (
            "What partners answered, and how often a split went the intended way. "
            "The intervals cover pairs and stimuli together."
        )
        yield "steering", caption, guidance.steering, (paired[:_MOST_CONDITIONS],)
    for measure in ("agreement", "accuracy"):
        rows = [
            (name, rates.loc[rates["condition"] == name, measure].dropna().tolist(), block[measure])
            for name, block in blocks.items()
            if measure in block
        ]
        if rows:
            person = noun(next(iter(blocks.values()))["kind"])
            caption = (
                f"Each {person}’s {measure}. The interval covers {person}s and stimuli together."
            )
            if len(rows) > _MOST_CONDITIONS:
                caption += f" These are the first {_MOST_CONDITIONS} conditions."
            yield measure, caption, participants.against_chance, (rows[:_MOST_CONDITIONS], measure)
            break
    sizes = [
        len({cell["levels"][name] for cell in cells})
        for name in (cells[0]["levels"] if cells else ())
    ]
    if len(sizes) == 2 and min(sizes) <= participants.MOST_LINES:
        yield (
            "design",
            "The mean of each cell, with its 95% interval.",
            participants.interaction,
            (cells,),
        )


def of_condition(block: Block, tables: Tables, pictures: Pictures) -> Iterator[Plate]:
    """Yield the figures of one condition."""
    if "stimuli" in tables:
        yield from _stimuli(block, in_order(tables["stimuli"]), tables["responses"], pictures)
        yield from _observers(block, tables["observer_pairs"])
    if own := block.get("guidance"):
        yield from _guidance(own, pictures)
    if own := block.get("pairs"):
        rows = [(f"Round {name}", each) for name, each in own.get("by_round", {}).items()] or [
            ("All pairs", own)
        ]
        rows += [("Guessing", own["guessing"])] * ("success" in own["guessing"])
        caption = (
            "Partners chose different targets (success), the same (bias) or neither (failure)."
        )
        yield "pairs", caption, guidance.outcome_bars, (rows, "pair trials")


def _stimuli(
    block: Block, table: pd.DataFrame, responses: pd.DataFrame, pictures: Pictures
) -> Iterator[Plate]:
    if "agreement" in block:
        scored = table[table["agreement"].notna()]
        caption = "Agreement with the machine on each stimulus, from the highest to the lowest."
        if len(scored) > stimuli.MOST_BARS:
            caption += " Any pictures are taken evenly from that order."
        yield "stimuli", caption, stimuli.sorted_agreement, (scored, pictures)
    if "entropy" in block:
        cards = stimulus_cards(table, responses, pictures, _HISTOGRAMS)
        caption = "Each stimulus’s commonest labels, with their numbers of answers in brackets."
        if len(cards) < len(table):
            order = "agreement" if "agreement" in block else "entropy"
            caption += (
                f" These are {len(cards)} of {len(table):,}, taken evenly in order of {order}."
            )
        yield "responses", caption, stimuli.response_histograms, (cards, pictures)
        if "guidance" in block or "agreement" not in block:
            caption = (
                "How much each stimulus’s answers vary: 0 is unanimous, 1 an even two-way split."
            )
            bits = table["entropy_bits"].dropna().tolist()
            yield "entropy", caption, stimuli.entropy_histogram, (bits, block["entropy"])


def _observers(block: Block, pairs: pd.DataFrame) -> Iterator[Plate]:
    if len(pairs):
        caption = (
            "How often two observers gave a stimulus the same label. White: no stimulus in common."
        )
        if (block["n_participants"] or 0) > MOST_PEOPLE_IN_MATRIX:
            caption += f" These are the first {MOST_PEOPLE_IN_MATRIX} {noun(block['kind'])}s."
        yield "pairwise", caption, observers.pairwise_matrix, (pairs,)
    if models := block.get("model_ranking"):
        person = noun(block["kind"])
        caption = f"The share of answers that each model matches. The ceiling is another {person}."
        level = block["pairwise"]["guessing"].get("human_model")
        yield (
            "models",
            caption,
            observers.ranking,
            (models[: observers.MOST_MODELS], models[0]["ceiling"], level),
        )


def _guidance(block: Block, pictures: Pictures) -> Iterator[Plate]:
    rows = guidance_groups(block)[: guidance.MOST_GROUPS]
    rows += [("Guessing", block["guessing"])] * bool(block["guessing"])
    each = block["answers_per_stimulus"]
    caption = (
        "A success splits the answers between its two targets, bias draws them to one, and a "
        f"failure sends over a fifth elsewhere. The median stimulus had {each['median']:g} trials."
    )
    if each["max"] == 1:
        caption += " One answer cannot split, so no stimulus can be a success yet."
    elif each["min"] < ENOUGH_ANSWERS:
        caption += f" With fewer than {ENOUGH_ANSWERS}, a single dissenter makes a success."
    yield "guidance", caption, guidance.outcome_bars, (rows, "stimuli")
    if (
        len({label for pair in block["by_pair"] for label in pair["targets"]})
        <= guidance.MOST_TARGETS
    ):
        caption = "The successes out of the stimuli of each pair of targets."
        yield "target-pairs", caption, guidance.target_pairs, (block["by_pair"], pictures.name)
