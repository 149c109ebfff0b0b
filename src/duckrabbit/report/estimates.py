"""One condition's results as rows of a table: each with its interval and what guessing scores."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from duckrabbit.analysis.base.number_format import noun
from duckrabbit.analysis.measures.guidance_outcomes import OUTCOMES
from duckrabbit.analysis.measures.label_rank import TOPS

Block = Mapping[str, Any]


@dataclass(frozen=True)
class Row:
    """`unit` names a function of `words`."""

    measure: str
    value: float | None
    ci: list[float] | None = None
    baseline: float | None = None
    unit: str = "percent"


def estimate_rows(block: Block) -> list[Row]:
    """Return every estimate of a condition but the models' own, which have their own table."""
    person = noun(block["kind"]).capitalize()
    return [
        row
        for name, rows in _ROWS.items()
        if name in block
        for row in rows(block[name], person)
        if row.value is not None
    ]


def _mean(measure: str, part: Block, unit: str = "percent") -> Row:
    return Row(measure, part["mean"], part["ci"], part.get("chance", part.get("guessing")), unit)


def _keyed(names: Mapping[str, str], part: Block) -> Iterator[Row]:
    for key, measure in names.items():
        yield Row(measure, part[key], part["ci"].get(key), (part["guessing"] or {}).get(key))


def _above_chance(part: Block, person: str) -> Iterator[Row]:
    ci = part["ci"]
    yield Row(
        f"{person}s above chance", part["participants"], ci["participants"], part["blindfolded"]
    )
    yield Row("Stimuli above chance", part["stimuli"], ci["stimuli"], part["blindfolded_stimuli"])


def _per_stimulus(part: Block, _person: str) -> Iterator[Row]:
    yield Row("Median agreement of the stimuli", part["median"]["value"], part["median"]["ci"])
    yield Row("Skew of their agreement", part["skew"]["value"], part["skew"]["ci"], unit="number")
    for key, measure in (
        ("n_at_or_below_chance", "Stimuli at or below chance"),
        ("n_significantly_above", "Stimuli significantly above chance"),
        ("n_significantly_above_holm", "The same after Holm's correction"),
    ):
        yield Row(measure, part.get(key), unit="count")
    for top in part.get("top_images", ()):
        best = f"the top {top['n']:,} stimuli" if top["n"] > 1 else "the top stimulus"
        yield Row(
            f"Part of the effect carried by {best}",
            top["share_of_effect"],
            top["ci"],
            top["if_alike"],
        )
        yield _mean(f"Agreement without {best}", top["agreement_of_rest"])


def _ranks(part: Block, _person: str) -> Iterator[Row]:
    yield _mean("Rank of the machine's label among the choices", part, "number")
    for top in TOPS:
        yield _mean(f"Stimuli whose machine label is in the top {top}", part[f"top_{top}"])


def _pairwise(part: Block, person: str) -> Iterator[Row]:
    sides = {
        "human_human": f"{person.lower()}s",
        "human_model": f"{person.lower()} and model",
        "model_model": "models",
    }
    among = " (options shown)" * (part["models_chose_among"] == "shown")
    yield from _keyed(
        {key: f"Pairwise agreement: {s}{among * ('model' in key)}" for key, s in sides.items()},
        part,
    )
    if "among_shown" in part:
        yield from _pairwise({**part["among_shown"], "human_human": None}, person)


def _ceiling(part: Block, person: str) -> Iterator[Row]:
    yield _mean(f"Ceiling: answers predicted by another {person.lower()}", part["human_human"])
    yield _mean("Answers predicted by the others' majority", part["majority_of_others"])
    yield _mean("The most that any fixed labelling predicts", part["upper_bound"])


def _consistency(part: Block, person: str) -> Iterator[Row]:
    measure = f"Error consistency κ between {person.lower()}s"
    yield Row(measure, part["human_human"], part["ci"]["human_human"], 0, "bounded")


def _practice(part: Block, _person: str) -> Iterator[Row]:
    yield Row(
        f"Correlation of {part['measure']} with trial number", part["r"], part["ci"], 0, "bounded"
    )
    change = part["first_against_last"]
    yield Row("Last trial minus first, in points", change["gain"], change["ci"], 0, "points")


def _pairs(part: Block, person: str, when: str = "") -> Iterator[Row]:
    names = {name: f"Pair {name}{when}" for name in OUTCOMES}
    names |= {"targeted_ratio": f"Targeted ratio{when}", "intended": f"Split as intended{when}"}
    yield from _keyed(names, part)
    for name, own in part.get("by_round", {}).items():
        yield from _pairs(own, person, f", round {name}")


_ROWS: dict[str, Any] = {
    "agreement": lambda part, _: [_mean("Mean agreement with the machine", part)],
    "above_chance": _above_chance,
    "per_stimulus": _per_stimulus,
    "machine_label_rank": _ranks,
    "pairwise": _pairwise,
    "ceiling": _ceiling,
    "accuracy": lambda part, _: [_mean("Accuracy on the true label", part)],
    "error_consistency": _consistency,
    "shape_bias": lambda part, _: [_mean("Shape bias", part)],
    "practice": _practice,
    "guidance": lambda part, _: _keyed({name: f"Guidance {name}" for name in OUTCOMES}, part),
    "pairs": _pairs,
    "entropy": lambda part, _: [_mean("Entropy of a stimulus's answers, in bits", part, "number")],
    "confidence": lambda part, _: [
        _mean(f"Confidence in {name} answers", own, "number") for name, own in part.items()
    ],
    "self_agreement": lambda part, _: [_mean("The same answer on a repeated trial", part)],
}
