"""A comparison of conditions as a sentence in APA style."""

from markupsafe import Markup

from duckrabbit.analysis.base.number_format import bounded, noun, number, p_value, percent, points
from duckrabbit.analysis.base.phrases import ci_clause, html, t_test
from duckrabbit.analysis.data.condition_data import Block
from duckrabbit.analysis.inference.intervals import ALPHA


def comparison_sentence(test: Block) -> Markup:
    """Report one entry of `comparisons`: a t-test, or one effect of an ANOVA."""
    score = f"{noun(test['kind'])}s’ {test['measure']}"
    return _t_test_sentence(test, score) if "levels" in test else _anova_sentence(test, score)


def _t_test_sentence(test: Block, score: str) -> Markup:
    (first, second), (first_mean, second_mean) = test["levels"], test["means"]
    paired = "within" in test["test"]
    corrected = html(" (Holm-corrected <i>p</i> {})", p_value(test["p_holm"]))
    return html(
        "{} was {} in “{}” and {} in “{}”, a difference of {} points{}; {}, {}{}.{}",
        score.capitalize(),
        percent(first_mean),
        first,
        percent(second_mean),
        second,
        points(test["difference"]["mean"]),
        ci_clause(test["difference"]["ci"], "points"),
        test["test"],
        t_test(test["df"], test["statistic"], test["p"], test["effect_size"], paired=paired),
        corrected if test["p_holm"] != test["p"] else "",
        _unequal_chance(*test["chance"]),
    )


def _anova_sentence(test: Block, score: str) -> Markup:
    p, sphericity = test["p"], Markup()
    if "epsilon" in test:
        p = test["p_corrected"]
        sphericity = html(
            " (Greenhouse–Geisser ε = {}, <i>p</i> {})",
            bounded(test["epsilon"]),
            p_value(p),
        )
    return html(
        "In a {} of {}, the {} {} was {}significant, <i>F</i>({}, {}) = {}, <i>p</i> {}{}, "
        "η<sub>p</sub>² = {}{}.",
        test["test"],
        score,
        "interaction" if " × " in test["effect"] else "effect of",
        test["effect"],
        "" if p < ALPHA else "not ",
        *test["df"],
        number(test["statistic"]),
        p_value(test["p"]),
        sphericity,
        bounded(test["effect_size"]),
        ci_clause(test["effect_size_ci"], "bounded"),
    )


def _unequal_chance(first: float | None, second: float | None) -> str:
    if first is None or second is None or percent(first) == percent(second):
        return ""
    return f" Chance itself was {percent(first)} and {percent(second)}."
