"""Sentences for a results section, in APA style."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from duckrabbit.analysis.base.number_format import (
    bounded,
    interval,
    noun,
    number,
    p_value,
    percent,
    points,
)
from duckrabbit.report.estimates import Block


def condition_sentences(block: Block) -> list[Markup]:
    """Report one condition."""
    person = noun(block["kind"])
    writers = (_agreement, _above_chance, _stimuli, _observers, _practice, _steering)
    return [sentence for write in writers for sentence in write(block, person)]


def comparison_sentence(test: Block) -> Markup:
    """Report one t-test, or one effect of an ANOVA."""
    whose = f"{noun(test['kind']).capitalize()}s’ {test['measure']}"
    if "levels" in test:
        corrected = _text(" (Holm-corrected <i>p</i> {})", p_value(test["p_holm"]))
        return _text(
            "{} was {} in “{}” and {} in “{}”, a difference of {} points{}; {}, {}{}.{}",
            whose,
            *(
                part
                for pair in zip(map(percent, test["means"]), test["levels"], strict=True)
                for part in pair
            ),
            points(test["difference"]["mean"]),
            _ci(test["difference"]["ci"], "points"),
            test["test"],
            _t(
                test["df"],
                test["statistic"],
                test["p"],
                test["effect_size"],
                "within" in test["test"],
            ),
            corrected if test["p_holm"] != test["p"] else "",
            _unequal_chance(*test["chance"]),
        )
    sphericity = ""
    if "epsilon" in test:
        sphericity = _text(
            " (Greenhouse–Geisser ε = {}, <i>p</i> {})",
            bounded(test["epsilon"]),
            p_value(test["p_corrected"]),
        )
    return _text(
        "In a {} of {}, the {} {} was {}significant, <i>F</i>({}, {}) = {}, <i>p</i> {}{}, "
        "η<sub>p</sub>² = {}{}.",
        test["test"],
        whose.lower(),
        "interaction" if " × " in test["effect"] else "effect of",
        test["effect"],
        "" if test.get("p_corrected", test["p"]) < 0.05 else "not ",
        *test["df"],
        number(test["statistic"]),
        p_value(test["p"]),
        sphericity,
        bounded(test["effect_size"]),
        _ci(test["effect_size_ci"], "bounded"),
    )


def _unequal_chance(first: float | None, second: float | None) -> str:
    if first is None or second is None or percent(first) == percent(second):
        return ""
    return f" Chance itself was {percent(first)} and {percent(second)}."


def _text(template: str, *values: object) -> Markup:
    return Markup(template).format(*values)


def _ci(ends: Sequence[float] | None, unit: str = "percent") -> str:
    return f", 95% CI {interval(ends, unit)}" if ends else ""


def _t(df: int, t: float, p: float, d: float, paired: bool = False) -> Markup:
    name = Markup("<i>d</i><sub>z</sub>" if paired else "<i>d</i>")
    return _text(
        "<i>t</i>({}) = {}, <i>p</i> {}, {} = {}", df, number(t), p_value(p), name, number(d)
    )


def _agreement(block: Block, person: str) -> Iterator[Markup]:
    for key, what in (("agreement", "agreement with the machine"), ("accuracy", "accuracy")):
        if own := block.get(key):
            sd = "" if own["sd"] is None else _text(" (<i>SD</i> = {})", percent(own["sd"]))
            level = (
                ""
                if own["chance"] is None
                else f", against a chance level of {percent(own['chance'])}"
            )
            test = "" if own["t"] is None else ", " + _t(own["df"], own["t"], own["p"], own["d"])
            yield _text(
                "{}s’ mean {} was {}{}{}{}{}.",
                *(person.capitalize(), what, percent(own["mean"]), sd, _ci(own["ci"]), level, test),
            )


def _above_chance(block: Block, person: str) -> Iterator[Markup]:
    above = block.get("above_chance", {})
    for key, level, name in (
        ("participants", "blindfolded", f"{person}s"),
        ("stimuli", "blindfolded_stimuli", "stimuli"),
    ):
        if above.get(key) is not None:
            yield _text(
                "Of the {}, {} were above chance{}, where guessing would give {}, binomial "
                "<i>p</i> {}.",
                *(name, percent(above[key]), _ci(above["ci"][key]), percent(above[level])),
                p_value(above["p"][key]),
            )


def _stimuli(block: Block, _person: str) -> Iterator[Markup]:
    each = block.get("per_stimulus", {})
    if "top_images" in each and each["n_stimuli"] > 1:
        yield _text(
            "Across the {} stimuli, agreement had a median of {}; {} fell at or below chance, and "
            "{} significantly above it ({} after Holm’s correction).",
            f"{each['n_stimuli']:,}",
            percent(each["median"]["value"]),
            *(
                f"{each[f'n_{key}']:,}"
                for key in ("at_or_below_chance", "significantly_above", "significantly_above_holm")
            ),
        )
    if ranks := block.get("machine_label_rank"):
        yield _text(
            "The machine’s label had a mean rank of {} among the choices{}, and was the commonest "
            "choice for {} of the stimuli{}.",
            *(number(ranks["mean"]), _ci(ranks["ci"], "number")),
            *(percent(ranks["top_1"]["mean"]), _ci(ranks["top_1"]["ci"])),
        )


def _observers(block: Block, person: str) -> Iterator[Markup]:
    pairwise = block.get("pairwise", {})
    sides = {
        "human_human": f"two {person}s",
        "human_model": f"a {person} and a model",
        "model_model": "two models",
    }
    shares = [
        f"{percent(pairwise[key])} for {name}{_ci(pairwise['ci'][key])}"
        for key, name in sides.items()
        if pairwise.get(key) is not None
    ]
    if shares:
        yield _text("Pairwise agreement was {}.", "; ".join(shares))
    if ranking := block.get("model_ranking"):
        best, gap = ranking[0], ranking[0]["minus_ceiling"]
        yield _text(
            "The closest model, {}, matched {} of the answers, where another {} matched {}: a "
            "difference of {} points{}.",
            *(best["model"], percent(best["agreement"]["mean"]), person),
            *(
                percent(best["ceiling"]["mean"]),
                points(gap["mean"]),
                _ci(gap["ci"], "points"),
            ),
        )
    if (kappa := block.get("error_consistency")) and kappa["human_human"] is not None:
        yield _text(
            "Error consistency between {}s was κ = {}{}.",
            *(person, bounded(kappa["human_human"]), _ci(kappa["ci"]["human_human"], "bounded")),
        )
    if shape := block.get("shape_bias"):
        yield _text(
            "{}s’ shape bias was {}{}.",
            person.capitalize(),
            percent(shape["mean"]),
            _ci(shape["ci"]),
        )


def _practice(block: Block, _person: str) -> Iterator[Markup]:
    if (practice := block.get("practice")) and practice["r"] is not None:
        change = practice["first_against_last"]
        test = (
            ""
            if change["t"] is None
            else ", " + _t(change["df"], change["t"], change["p"], change["d"], True)
        )
        yield _text(
            "The correlation of {} with trial number was <i>r</i>({}) = {}, <i>p</i> {}; it was {} "
            "on the first trial and {} on the last{}.",
            *(practice["measure"], practice["df"], bounded(practice["r"]), p_value(practice["p"])),
            *(percent(change["first"]), percent(change["last"]), test),
        )


def _can_split(block: Block) -> bool:
    return "pairs" not in block and block["guidance"]["answers_per_stimulus"]["max"] > 1


def _steering(block: Block, _person: str) -> Iterator[Markup]:
    for key, units in (("guidance", "stimuli"), ("pairs", "pair trials")):
        own = block.get(key)
        # One answer cannot split. In a pair study, the pairs' outcomes say what these would.
        if own and (key == "pairs" or _can_split(block)):
            yield _text(
                "Of the {}, {} were successes{}, {} were biased, and {} were failures.",
                *(units, percent(own["success"]), _ci(own["ci"]["success"])),
                *(percent(own["bias"]), percent(own["failure"])),
            )
            if own.get("targeted_ratio") is not None:
                yield _text(
                    "The targeted ratio was {}{}, against 50% without steering.",
                    *(percent(own["targeted_ratio"]), _ci(own["ci"]["targeted_ratio"])),
                )
