"""Figures of guidance outcomes and of pair outcomes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from duckrabbit.analysis.data.condition_data import Block
from duckrabbit.analysis.measures.guidance_outcomes import OUTCOMES
from duckrabbit.core.ordering import natural_key
from duckrabbit.report.figures.canvas import BLUE, GREY, ORANGE, WIDTH, canvas, shorten
from duckrabbit.report.thumbnails import Pictures


def outcome_bars(rows: Sequence[tuple[str, Block]], units: str) -> Figure:
    """Draw a bar of success, bias and failure for each (name, shares). `units` labels the axis."""
    figure, axes = canvas(WIDTH, 1.3 + 0.32 * len(rows))
    _stacked_bars(figure, axes, rows, units)
    return figure


def steering(rows: Sequence[tuple[str, Block]]) -> Figure:
    """Draw each condition's pair outcomes, beside its targeted ratio."""
    figure, axes = canvas(WIDTH, 1.4 + 0.4 * len(rows), columns=2)
    _stacked_bars(figure, axes, rows, "pair trials")
    ratios = figure.axes[1]
    for y, (_, block) in enumerate(rows):
        if block["targeted_ratio"] is not None:
            ratios.plot(block["ci"]["targeted_ratio"], [y, y], color="black")
            ratios.plot(block["targeted_ratio"], y, "o", color="black")
    ratios.axvline(0.5, color=GREY, linestyle=":")
    ratios.set(xlim=(0, 1), ylim=axes.get_ylim(), yticks=[])
    ratios.set_xlabel("Targeted ratio (no steering: 50%)")
    ratios.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _stacked_bars(
    figure: Figure, axes: Axes, rows: Sequence[tuple[str, Block]], units: str
) -> None:
    left = np.zeros(len(rows))
    for name, colour in zip(OUTCOMES, (BLUE, ORANGE, GREY), strict=True):
        shares = np.array([block[name] for _, block in rows])
        bars = axes.barh(range(len(rows)), shares, 0.7, left, color=colour, label=name)
        labels = [f"{share:.0%}" if share > 0.06 else "" for share in shares]
        text_colour = "white" if name == "success" else "black"
        axes.bar_label(bars, labels, label_type="center", color=text_colour, fontsize=8)
        left += shares
    axes.set_yticks(range(len(rows)), [shorten(name, 44) for name, _ in rows])
    axes.set(xlim=(0, 1), xlabel=f"Share of {units}")
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower right", ncols=3)


def target_pairs(pairs: Sequence[Block], pictures: Pictures) -> Figure:
    """Draw the share of successes for each pair of targets, as the lower half of a matrix."""
    labels = sorted({label for pair in pairs for label in pair["targets"]}, key=natural_key)
    side = max(3.2, 1.2 + 0.43 * len(labels))
    figure, axes = canvas(side + 1, side)
    shares = np.full((len(labels) - 1,) * 2, np.nan)
    for pair in pairs:
        column, row = sorted(map(labels.index, pair["targets"]))
        shares[row - 1, column] = pair["success"]
        text_colour = "white" if pair["success"] < 0.55 else "black"
        count = f"{pair['counts']['success']}/{pair['n_stimuli']}"
        size = 8 if len(count) < 6 else 6
        axes.text(
            column + 0.5,
            row - 0.5,
            count,
            ha="center",
            va="center",
            color=text_colour,
            fontsize=size,
        )
    mesh = axes.pcolormesh(shares, cmap="cividis", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    names = [shorten(pictures.name(label), 14) for label in labels]
    middles = np.arange(len(shares)) + 0.5
    axes.set_xticks(middles, names[:-1], rotation=90 if max(map(len, names)) > 3 else 0)
    axes.set_yticks(middles, names[1:])
    axes.set(aspect="equal", xlabel="One target", ylabel="The other target")
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    figure.colorbar(mesh, shrink=0.7, format=PercentFormatter(1), label="Success")
    return figure
