"""Figures of the single stimuli: their agreement in order, and the answers that each one got.

Two of them are laid out by hand, since they hold many small pictures. All lengths are in inches.
"""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image

from duckrabbit.analysis.data.condition_data import Block
from duckrabbit.report.cards import evenly_spaced, stimulus_cards
from duckrabbit.report.figures.canvas import BLUE, GREY, RED, SKY, WIDTH, canvas, shorten
from duckrabbit.report.thumbnails import Pictures

_BARS_A_ROW, _PICTURES_UNDER_CURVE, _CURVE_POINTS = 24, 20, 500
_LABELS_A_STIMULUS = 6
_DOTS_AN_INCH = 160
# The margins of `sorted_agreement`.
_LEFT, _RIGHT = 0.62, 0.08


def sorted_agreement(stimuli: pd.DataFrame, as_curve: bool, pictures: Pictures) -> Figure:
    """Draw the agreement on each of the sorted stimuli, with their pictures underneath.

    Each stimulus gets a bar, in rows of up to 24. With `as_curve` there is one curve instead, and
    pictures of an evenly spaced few.
    """
    rows = 1 if as_curve else math.ceil(len(stimuli) / _BARS_A_ROW)
    per_row = _PICTURES_UNDER_CURVE if as_curve else max(10, math.ceil(len(stimuli) / rows))
    # The side of a picture, which is also the width of a bar's place.
    side = (WIDTH - _LEFT - _RIGHT) / per_row
    plot_height = 2.0 if rows == 1 else 1.3
    shown = stimuli.iloc[evenly_spaced(len(stimuli), per_row * rows)]
    pictured = any(pictures.image(name) for name in shown["stimulus"])
    # Room under each plot: for pictures, for nothing, or for the stimuli's names.
    below = side + 0.1 if pictured else 0.1 if as_curve else 0.9
    height = 0.35 + rows * (plot_height + below + 0.15) + 0.4 * as_curve
    figure = Figure((WIDTH, height))
    for row in range(rows):
        top = height - 0.4 - row * (plot_height + below + 0.15)
        axes = _add_axes(figure, _LEFT, top - plot_height, per_row * side, plot_height)
        in_row = shown.iloc[row * per_row : (row + 1) * per_row]
        if as_curve:
            _draw_curve(axes, stimuli)
            top -= 0.45
        else:
            _draw_bars(axes, in_row, per_row, named=not pictured)
        axes.set(ylim=(0, 1), ylabel="Agreement", yticks=[0, 0.5, 1])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if row == 0:
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1.02), ncols=3, borderpad=0)
        strip = _sketch_axes(figure, _LEFT, top - plot_height - 0.04 - side, per_row * side, side)
        for position, name in enumerate(in_row["stimulus"]):
            _draw_picture(strip, pictures, name, (position + 0.04) * side, 0, 0.92 * side)
    return figure


def response_histograms(
    stimuli: pd.DataFrame, responses: pd.DataFrame, most: int, pictures: Pictures
) -> Figure:
    """Draw up to `most` of the sorted stimuli, each with a bar for its commonest responses."""
    cards = stimulus_cards(stimuli, responses, pictures, most)
    longest = max(len(bar["name"]) for card in cards for bar in [{"name": ""}, *card["bars"]])
    columns, letters = (3, 12) if longest <= 12 else (2, 30)
    line_height, width = 0.135, WIDTH / columns
    # The bars start to the right of the picture and of the longest label.
    start = 0.76 + 0.056 * min(longest + 1, letters)
    n_lines = min(_LABELS_A_STIMULUS, max(5, *(len(card["bars"]) for card in cards)))
    card_height = line_height * (n_lines + 1.2)
    height = 0.35 + card_height * math.ceil(len(cards) / columns)
    figure = Figure((WIDTH, height))
    sketch = _sketch_axes(figure, 0, 0, WIDTH, height)
    # The y, length and left end of each bar: of the machine's labels (True), and of the others.
    bars: dict[bool, list[tuple[float, float, float]]] = {True: [], False: []}
    for position, card in enumerate(cards):
        left, top = width * (position % columns), 0.35 + card_height * (position // columns)
        if not _draw_picture(sketch, pictures, card["stimulus"], left + 0.03, top, 0.66):
            name = "\n".join(textwrap.wrap(shorten(card["stimulus"], 33), 11))
            sketch.add_patch(Rectangle((left + 0.03, top), 0.66, 0.66, color="#eeeeee"))
            sketch.text(left + 0.36, top + 0.33, name, ha="center", va="center", fontsize=6.5)
        ranked = sorted(card["bars"], key=lambda bar: (not bar["machine"], -bar["count"]))
        kept = [bar for bar in ranked if bar["count"] or bar["machine"]][:_LABELS_A_STIMULUS]
        for row, bar in enumerate(sorted(kept, key=lambda bar: -bar["count"])):
            y, length = top + line_height * (row + 0.5), 0.56 * bar["count"] / card["n"]
            weight = "bold" if bar["machine"] else "normal"
            sketch.text(
                left + start - 0.04,
                y,
                shorten(bar["name"], letters),
                ha="right",
                va="center",
                fontsize=7,
                weight=weight,
            )
            sketch.text(
                left + start + 0.03 + length, y, f"({bar['count']})", va="center", fontsize=6.5
            )
            bars[bar["machine"]].append((y, max(length, 0.008), left + start))
    for machine, colour, name in (
        (True, RED, "The machine’s label"),
        (False, GREY, "Other labels" if bars[True] else "Answers"),
    ):
        if bars[machine]:
            ys, lengths, lefts = zip(*bars[machine], strict=True)
            sketch.barh(ys, lengths, 0.75 * line_height, lefts, color=colour, label=name)
    sketch.legend(loc="upper left", ncols=2, fontsize=8, borderpad=0.1)
    return figure


def entropy_histogram(bits: Sequence[float], entropy: Block) -> Figure:
    """Draw a histogram of the stimuli's entropies, with their mean and what guessing gives."""
    figure, axes = canvas(WIDTH, 2.3)
    top = max(*bits, entropy["guessing"] or 0, 1) + 0.2
    axes.hist(bits, np.arange(0, top, 0.1).tolist(), color=BLUE, edgecolor="white")
    axes.axvline(entropy["mean"], color="black", label="Mean")
    if entropy["guessing"] is not None:
        axes.axvline(entropy["guessing"], color=RED, linestyle="--", label="Guessing")
    axes.set(xlim=(0, top), xlabel="Entropy of the answers (bits)", ylabel="Stimuli")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, nbins=5))
    figure.legend(loc="outside right center")
    return figure


def _draw_bars(axes: Axes, stimuli: pd.DataFrame, per_row: int, *, named: bool) -> None:
    positions = np.arange(len(stimuli))
    axes.bar(positions, stimuli["agreement"], 0.8, color=SKY)
    axes.vlines(
        positions,
        stimuli["ci_low"],
        stimuli["ci_high"],
        "black",
        linewidth=0.8,
        label="95% interval",
    )
    if stimuli["chance"].notna().all():
        axes.hlines(
            stimuli["chance"], positions - 0.5, positions + 0.5, RED, "dashed", label="Chance"
        )
    names = [shorten(name, 14) for name in stimuli["stimulus"]] if named else []
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
    axes.set_xlim(-0.5, per_row - 0.5)


def _draw_curve(axes: Axes, stimuli: pd.DataFrame) -> None:
    positions = evenly_spaced(len(stimuli), _CURVE_POINTS)
    shown, ranks = stimuli.iloc[positions], np.add(positions, 1)
    axes.fill_between(
        ranks,
        shown["ci_low"],
        shown["ci_high"],
        step="mid",
        color=SKY,
        alpha=0.35,
        linewidth=0,
        label="95% interval",
    )
    axes.step(ranks, shown["agreement"], where="mid", color=BLUE, clip_on=False)
    if stimuli["chance"].notna().all():
        axes.axhline(stimuli["chance"].mean(), color=RED, linestyle="dashed", label="Chance")
    # Half a picture's width at each end puts every picture under its own rank.
    margin = (len(stimuli) - 1) / (_PICTURES_UNDER_CURVE - 1) / 2
    axes.set(xlim=(1 - margin, len(stimuli) + margin), xlabel="Stimuli, in order of agreement")


def _add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Add axes at a position given in inches."""
    x, y = figure.get_size_inches()
    return figure.add_axes((left / x, bottom / y, width / x, height / y))


def _sketch_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Add invisible axes whose coordinates are inches from their top left corner.

    Drawing many small things on these is far quicker than making axes for each.
    """
    axes = _add_axes(figure, left, bottom, width, height)
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    return axes


def _draw_picture(
    sketch: Axes, pictures: Pictures, name: str, left: float, top: float, side: float
) -> bool:
    """Draw a stimulus within a square of this `side`. Return False if it has no picture."""
    image = pictures.image(name)
    if image is not None:
        width, height = (side * length / max(image.size) for length in image.size)
        # PDF and SVG viewers shrink a large picture coarsely, so it is shrunk here.
        shown, dots = image.copy(), round(_DOTS_AN_INCH * side)
        shown.thumbnail((dots, dots), Image.Resampling.LANCZOS)
        sketch.imshow(
            shown,
            extent=(left, left + width, top + height, top),
            aspect="auto",
            interpolation="none",
        )
        sketch.add_patch(
            Rectangle(
                (left, top),
                width,
                height,
                fill=False,
                color="#cccccc",
                linewidth=0.4,
                clip_on=False,
            )
        )
    return image is not None
