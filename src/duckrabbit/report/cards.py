"""Stimuli and participants one by one, as far as a page that opens quickly has room for them."""

from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from duckrabbit.core.ordering import natural_key
from duckrabbit.report.figures.stimuli import evenly
from duckrabbit.report.thumbnails import Pictures

Record = dict[str, Any]
MOST_BARS, MOST_PARTICIPANTS, MOST_LISTED_ANSWERS, MOST_LISTED_PICTURES = 12, 1000, 5000, 600


def in_order(stimuli: pd.DataFrame) -> pd.DataFrame:
    """Sort by agreement, and then by how much the answers vary."""
    keys = [name for name in ("agreement", "ci_low", "entropy_bits") if name in stimuli]
    return stimuli.sort_values(keys, ascending=False, kind="stable")


def stimulus_cards(
    stimuli: pd.DataFrame, responses: pd.DataFrame, pictures: Pictures, most: int
) -> list[Record]:
    """Return up to `most` of the sorted stimuli, taken evenly, each with a bar for its labels."""
    cards = records(stimuli.iloc[evenly(len(stimuli), most)])
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for row in records(responses[responses["stimulus"].isin([card["stimulus"] for card in cards])]):
        counts[row["stimulus"]][row["response"]] = row["count"]
    everywhere = set(responses["response"].unique())
    # Short labels, such as digits, stand in a row that is the same on every card.
    upright = len(everywhere) <= MOST_BARS and all(len(pictures.name(x)) <= 2 for x in everywhere)
    for card in cards:
        given, targets = counts[card["stimulus"]], (card["target_a"], card["target_b"])
        marked = {*targets, card["machine_label"]} - {""}
        labels = sorted({*given, *marked, *(everywhere if upright else ())}, key=natural_key)
        ranked = [label for label, _ in Counter(dict.fromkeys(labels, 0) | given).most_common()]
        kept = [*marked, *(label for label in ranked if label not in marked)][:MOST_BARS]
        card["upright"] = upright
        card["bars"] = [
            {
                "name": pictures.name(label),
                "count": given.get(label, 0),
                "target": label in targets,
                "machine": label == card["machine_label"],
            }
            for label in (labels if upright else ranked)
            if label in kept
        ]
    return cards


def participant_cards(
    participants: pd.DataFrame, trials: pd.DataFrame, pictures: Pictures
) -> list[Record]:
    """Return the participants, people first, with their answers while there is room."""
    rows, room, seen = (
        records(participants.head(MOST_PARTICIPANTS)),
        MOST_LISTED_ANSWERS,
        set[str](),
    )
    places = trials.groupby(["kind", "participant"]).indices
    shown = trials[["stimulus", "response", "trial", "catch", "practice", "target_a", "target_b"]]
    for row in rows:
        own = places[row["kind"], row["participant"]]
        room -= len(own)
        row["answers"] = (
            records(shown.iloc[own].sort_values("trial", kind="stable")) if room >= 0 else []
        )
        for answer in row["answers"]:
            if len(seen) < MOST_LISTED_PICTURES:
                seen.add(answer["stimulus"])
            answer["picture"] = answer["stimulus"] in seen and pictures.css_class(
                answer["stimulus"]
            )
    return rows


def records(table: pd.DataFrame) -> list[Record]:
    """Return the rows of a table, with None for NaN."""
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return [{str(key): value for key, value in row.items()} for row in rows]
