"""The finding of each condition, in plain words. `Markup.format` escapes the user's text."""

from markupsafe import Markup

from duckrabbit.analysis.base.number_format import counted, interval, percent, points, who
from duckrabbit.report.estimates import Block
from duckrabbit.trials.columns import BEFORE, SIMULATED

_FEW_PAIRS = {
    1: " With one pair, the intervals speak of other images, not of other people.",
    **dict.fromkeys((2, 3), " So few pairs say little of other people, hence the wide intervals."),
}


def finding(block: Block, machine: str | None) -> Markup:
    """Say what was found, with its interval and what guessing would give."""
    answers = counted(block["n_trials"] - block["n_missed"], "answer")
    missed = f", and missed {counted(block['n_missed'], 'trial')}" if block["n_missed"] else ""
    size = f"{who(block)} gave {answers} to {counted(block['n_stimuli'], 'stimulus', 'stimuli')}"
    if block["n_missed"] == block["n_trials"]:
        return Markup("{}{}.").format(size, missed)
    agreement = [] if "pairs" in block else _agreement(block, machine)
    found = [*agreement, *_steering(block)] or _otherwise(block)
    return Markup(" ").join([f"{size}{missed}.", *found])


def steering_finding(effect: Block) -> Markup:
    """Say what the steered stimuli did that those of round one, or the controls, did not."""
    names = {"targeted_ratio": "the targeted ratio", "success": "success", "failure": "failure"}
    changes = [
        Markup("{} by <strong>{}</strong> {}").format(
            name, points(effect[key]["mean"]), interval(effect[key]["ci"], "points")
        )
        for key, name in names.items()
        if key in effect
    ]
    return Markup("Against {}, steering changed {} points, in {}{}.{}").format(
        "round one" if effect["steered_minus"] == BEFORE else "the controls",
        Markup(", ").join(changes),
        counted(effect["n_pairs"], "pair"),
        " of simulated observers" * (effect["kind"] == SIMULATED),
        _FEW_PAIRS.get(effect["n_pairs"], ""),
    )


def _share(
    share: float, ends: list[float], baseline: str, level: float | None, of: str = "of the time"
) -> Markup:
    against = f"{baseline} {'unknown' if level is None else percent(level)}"
    return Markup("<strong>{}</strong> {} (95% interval {} to {}; {})").format(
        percent(share), of, *map(percent, ends), against
    )


def _agreement(block: Block, machine: str | None) -> list[Markup]:
    if "agreement" not in block:
        return []
    agreement = block["agreement"]
    (low, high), level = agreement["ci"], agreement["chance"]
    share = _share(agreement["mean"], agreement["ci"], "chance", level)
    whose = f"the label of {machine}" if machine else "the machine's label"
    partly = agreement["n_trials"] < block["n_trials"]
    they = (
        f"On the {counted(agreement['n_trials'], 'trial')} with a machine label, they"
        if partly
        else "They"
    )
    sentences = [Markup("{} chose {} {}.").format(they, whose, share)]
    if "guidance" in block:
        sentences.append(Markup("An even split between an image's two targets would score 50%."))
    if level is not None and low <= level <= high:
        fixed = agreement["p"] is not None and agreement["p"] < 0.05
        sentences.append(
            Markup("That differs from chance on these images, but need not on others like them.")
            if fixed
            else Markup("That cannot be told from chance.")
        )
    above = block.get("above_chance")
    if above and above["participants"] is not None and block["n_participants"] > 1:
        sentences.append(
            Markup(
                "Counted the other way, {} of them were above chance; blindfolded, {} would be."
            ).format(
                percent(above["participants"]),
                percent(above["blindfolded"]),
            )
        )
    return sentences


def _steering(block: Block) -> list[Markup]:
    if pairs := block.get("pairs"):
        rounds = {
            f"In round {name}, partners": own for name, own in pairs.get("by_round", {}).items()
        }
        return [_pairs(own, when) for when, own in (rounds or {"Partners": pairs}).items()]
    guidance = block.get("guidance")
    if not guidance or guidance["answers_per_stimulus"]["max"] < 2:
        return []
    level = (guidance["guessing"] or {}).get("success")
    share = _share(
        guidance["success"], guidance["ci"]["success"], "guessing", level, "of the stimuli"
    )
    return [Markup("The answers split between the two targets on {}.").format(share)]


def _pairs(pairs: Block, when: str) -> Markup:
    level, shared = pairs["guessing"].get("success"), counted(pairs["n_trials"], "shared trial")
    success = _share(pairs["success"], pairs["ci"]["success"], "guessing", level, f"of {shared}")
    sentence = Markup("{} chose different targets on {}").format(when, success)
    if pairs["targeted_ratio"] is None:
        return sentence + "."
    ratio = _share(
        pairs["targeted_ratio"],
        pairs["ci"]["targeted_ratio"],
        "no steering",
        0.5,
        f"of {counted(pairs['n_aimed_splits'], 'split')}",
    )
    return sentence + Markup(", and each their own (the targeted ratio) in {}.").format(ratio)


def _otherwise(block: Block) -> list[Markup]:
    sentences = []
    if right := block.get("accuracy"):
        share = _share(right["mean"], right["ci"], "chance", right["chance"])
        sentences.append(Markup("They chose the true label {}.").format(share))
    pairwise = block.get("pairwise", {})
    for key, sides in (
        ("human_human", "Any two of them"),
        ("human_model", "One of them and a model"),
    ):
        if pairwise.get(key) is not None:
            share = _share(
                pairwise[key], pairwise["ci"][key], "guessing", pairwise["guessing"].get(key)
            )
            sentences.append(Markup("{} gave an image the same label {}.").format(sides, share))
    for key, what in (
        ("best_worst", "best and worst images"),
        ("free_labels", "labels they wrote"),
    ):
        if key in block:
            sentences.append(Markup("The tables tally the {}.").format(what))
    return sentences
