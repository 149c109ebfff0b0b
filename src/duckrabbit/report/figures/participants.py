"""Participants as points against chance, and the cells of a design."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from duckrabbit.core.ordering import natural_key
from duckrabbit.report.estimates import Block
from duckrabbit.report.figures.canvas import BLUE, GREY, ORANGE, RED, SKY, WIDTH, canvas, shorten

MOST_LINES = 4
_MOST_DRAWN_AS_SHAPES = 2000
_AXIS = {"agreement": "Agreement with the machine", "accuracy": "Accuracy"}


def against_chance(rows: Sequence[tuple[str, Sequence[float], Block]], measure: str) -> Figure:
    """For each condition, its participants' rates, their mean with its interval, and chance."""
    figure, axes = canvas(WIDTH, 1.3 + (0.8 if len(rows) < 7 else 0.45) * len(rows))
    for place, (_, rates, block) in enumerate(rows):
        spread = np.random.default_rng(0).uniform(-0.32, 0.08, len(rates))
        points = axes.scatter(
            sorted(rates), place + spread, 16, BLUE, alpha=0.55, linewidths=0, clip_on=False
        )
        points.set_rasterized(len(rates) > _MOST_DRAWN_AS_SHAPES)
        axes.plot(
            block["ci"], [place + 0.27] * 2, color="black", linewidth=2, solid_capstyle="butt"
        )
        axes.plot(block["mean"], place + 0.27, "o", color="black", markersize=5, clip_on=False)
        if block["chance"] is not None:
            axes.vlines(block["chance"], place - 0.5, place + 0.5, RED, "dashed")
    axes.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xlabel=_AXIS[measure])
    named = range(len(rows) if len(rows) > 1 else 0)
    axes.set_yticks(named, [shorten(rows[place][0], 32) for place in named])
    axes.spines["left"].set_visible(len(rows) > 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    keys = [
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
    known = any(block["chance"] is not None for _, _, block in rows)
    figure.legend(handles=keys[: 2 + known], loc="outside lower center", ncols=3)
    return figure


def interaction(cells: Sequence[Block]) -> Figure:
    """The cell means of a two-way design. The factor with fewer levels gives the lines."""
    figure, axes = canvas(5.2, 3.2)
    levels = {
        name: sorted({cell["levels"][name] for cell in cells}, key=natural_key)
        for name in cells[0]["levels"]
    }
    lines, across = sorted(levels, key=lambda name: len(levels[name]))
    styles = zip(levels[lines], (BLUE, ORANGE, GREY, SKY), "os^D", strict=False)
    for place, (level, colour, marker) in enumerate(styles):
        own = sorted(
            (levels[across].index(cell["levels"][across]), cell["mean"], *cell["ci"])
            for cell in cells
            if cell["levels"][lines] == level
        )
        x, mean, low, high = np.array(own).T
        x += 0.06 * (place - (len(levels[lines]) - 1) / 2)
        axes.errorbar(
            x,
            mean,
            [mean - low, high - mean],
            color=colour,
            marker=marker,
            label=" " + shorten(level, 20),
        )
    names = [shorten(level, 18) for level in levels[across]]
    axes.set_xticks(range(len(names)), names, rotation=90 if len(names) > 4 else 0)
    axes.set(
        xlim=(-0.5, len(names) - 0.5), xlabel=shorten(across, 40), ylabel=_AXIS[cells[0]["measure"]]
    )
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.legend(title=shorten(lines, 20), loc="outside right center")
    return figure
