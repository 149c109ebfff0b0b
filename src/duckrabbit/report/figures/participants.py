"""Figures of the participants' scores: each one against chance, and the cells of a design."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from duckrabbit.analysis.data.condition_data import Block
from duckrabbit.core.ordering import natural_key
from duckrabbit.report.figures.canvas import BLUE, GREY, ORANGE, RED, SKY, WIDTH, canvas, shorten

MOST_LINES = 4
# More points than this are drawn as one image, which keeps the SVG small.
_MOST_DRAWN_AS_SHAPES = 2000
_AXIS_LABELS = {"agreement": "Agreement with the machine", "accuracy": "Accuracy"}


def against_chance(rows: Sequence[tuple[str, Sequence[float], Block]], measure: str) -> Figure:
    """Draw each participant's score as a point, with the mean, its interval and chance.

    `rows` has each condition's name, its participants' scores, and its result for the `measure`.
    """
    figure, axes = canvas(WIDTH, 1.3 + (0.8 if len(rows) < 7 else 0.45) * len(rows))
    for position, (_, rates, block) in enumerate(rows):
        jitter = np.random.default_rng(0).uniform(-0.32, 0.08, len(rates))
        points = axes.scatter(
            sorted(rates), position + jitter, 16, BLUE, alpha=0.55, linewidths=0, clip_on=False
        )
        points.set_rasterized(len(rates) > _MOST_DRAWN_AS_SHAPES)
        axes.plot(
            block["ci"], [position + 0.27] * 2, color="black", linewidth=2, solid_capstyle="butt"
        )
        axes.plot(block["mean"], position + 0.27, "o", color="black", markersize=5, clip_on=False)
        if block["chance"] is not None:
            axes.vlines(block["chance"], position - 0.5, position + 0.5, RED, "dashed")
    axes.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xlabel=_AXIS_LABELS[measure])
    named = range(len(rows) if len(rows) > 1 else 0)
    axes.set_yticks(named, [shorten(rows[position][0], 32) for position in named])
    axes.spines["left"].set_visible(len(rows) > 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    legend_entries = [
        Line2D(
            [],
            [],
            color=BLUE,
            alpha=0.55,
            marker="o",
            linestyle="",
            markersize=4,
            label="Individuals",
        ),
        Line2D([], [], color="black", marker="o", markersize=5, label="Mean, 95% interval"),
        Line2D([], [], color=RED, linestyle="dashed", label="Chance"),
    ]
    chance_known = any(block["chance"] is not None for _, _, block in rows)
    figure.legend(handles=legend_entries[: 2 + chance_known], loc="outside lower center", ncols=3)
    return figure


def interaction(cells: Sequence[Block]) -> Figure:
    """Draw the cell means of a two-way design. The factor with fewer levels gives the lines."""
    figure, axes = canvas(5.2, 3.2)
    levels = {
        name: sorted({cell["levels"][name] for cell in cells}, key=natural_key)
        for name in cells[0]["levels"]
    }
    line_factor, x_factor = sorted(levels, key=lambda name: len(levels[name]))
    styles = zip(levels[line_factor], (BLUE, ORANGE, GREY, SKY), "os^D", strict=False)
    for position, (level, colour, marker) in enumerate(styles):
        means = sorted(
            (levels[x_factor].index(cell["levels"][x_factor]), cell["mean"], *cell["ci"])
            for cell in cells
            if cell["levels"][line_factor] == level
        )
        x, mean, low, high = np.array(means).T
        # Each line is shifted a little, so that the error bars do not overlap.
        x += 0.06 * (position - (len(levels[line_factor]) - 1) / 2)
        axes.errorbar(
            x,
            mean,
            [mean - low, high - mean],
            color=colour,
            marker=marker,
            # Without the space, matplotlib would hide a level that starts with an underscore.
            label=" " + shorten(level, 20),
        )
    names = [shorten(level, 18) for level in levels[x_factor]]
    axes.set_xticks(range(len(names)), names, rotation=90 if len(names) > 4 else 0)
    axes.set(
        xlim=(-0.5, len(names) - 0.5),
        xlabel=shorten(x_factor, 40),
        ylabel=_AXIS_LABELS[cells[0]["measure"]],
    )
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.legend(title=shorten(line_factor, 20), loc="outside right center")
    return figure
