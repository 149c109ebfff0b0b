"""Pieces of the sentences in which the statistics report their results."""

from collections.abc import Sequence

from markupsafe import Markup

from duckrabbit.analysis.base.number_format import interval, number, p_value, percent
from duckrabbit.analysis.data.condition_data import Block


def html(template: str, *values: object) -> Markup:
    """Fill each `{}` of an HTML template. The values are escaped, unless they are `Markup`."""
    return Markup(template).format(*values)


def ci_clause(bounds: Sequence[float] | None, unit: str = "percent") -> str:
    """Write `, 95% CI [low, high]`, or nothing where there is no interval."""
    return f", 95% CI {interval(bounds, unit)}" if bounds else ""


def t_test(df: int, t: float, p: float, d: float, *, paired: bool = False) -> Markup:
    """Write `t(9) = 2.30, p = .047, d = 0.73`. For a paired test the effect size is d_z."""
    name = Markup("<i>d</i><sub>z</sub>" if paired else "<i>d</i>")
    return html(
        "<i>t</i>({}) = {}, <i>p</i> {}, {} = {}", df, number(t), p_value(p), name, number(d)
    )


def t_test_clause(test: Block, *, paired: bool = False) -> Markup:
    """Write a comma and the `t_test` in a result of `one_sample`, or nothing if it has no test."""
    if test["t"] is None:
        return Markup()
    return ", " + t_test(test["df"], test["t"], test["p"], test["d"], paired=paired)


def share_with_baseline(
    share: float, ci: list[float], baseline: str, level: float | None, of: str = "of the time"
) -> Markup:
    """Write `30.0% of the time (95% interval 22.0% to 39.0%; chance 25.0%)`, for a finding."""
    against = f"{baseline} {'unknown' if level is None else percent(level)}"
    return html(
        "<strong>{}</strong> {} (95% interval {} to {}; {})",
        percent(share),
        of,
        percent(ci[0]),
        percent(ci[1]),
        against,
    )
