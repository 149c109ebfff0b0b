"""The stimuli themselves: their agreement in order, and the answers that each one got."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image

from duckrabbit.report.estimates import Block
from duckrabbit.report.figures.canvas import BLUE, GREY, RED, SKY, WIDTH, canvas, shorten
from duckrabbit.report.thumbnails import Pictures

MOST_BARS = 48
_BARS_A_ROW, _STRIP, _CURVE_POINTS = 24, 20, 500
_LABELS_A_PANEL = 6
_DOTS_AN_INCH = 160
_LEFT, _RIGHT = 0.62, 0.08


def sorted_agreement(stimuli: pd.DataFrame, pictures: Pictures) -> Figure:
    """Agreement from the best stimulus to the worst: a bar each, or for many, a curve."""
    rows = 1 if len(stimuli) > MOST_BARS else math.ceil(len(stimuli) / _BARS_A_ROW)
    across = _STRIP if len(stimuli) > MOST_BARS else max(10, math.ceil(len(stimuli) / rows))
    side, plot = (WIDTH - _LEFT - _RIGHT) / across, 2.0 if rows == 1 else 1.3
    shown = stimuli.iloc[evenly(len(stimuli), across * rows)]
    pictured = any(pictures.image(name) for name in shown["stimulus"])
    below = side + 0.1 if pictured else 0.1 if len(stimuli) > MOST_BARS else 0.9
    height = 0.35 + rows * (plot + below + 0.15) + 0.4 * (len(stimuli) > MOST_BARS)
    figure = Figure((WIDTH, height))
    for row in range(rows):
        top = height - 0.4 - row * (plot + below + 0.15)
        axes = _axes(figure, _LEFT, top - plot, across * side, plot)
        own = shown.iloc[row * across : (row + 1) * across]
        if len(stimuli) > MOST_BARS:
            _curve(axes, stimuli)
            top -= 0.45
        else:
            _bars(axes, own, across, named=not pictured)
        axes.set(ylim=(0, 1), ylabel="Agreement", yticks=[0, 0.5, 1])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if row == 0:
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1.02), ncols=3, borderpad=0)
        strip = _paper(figure, _LEFT, top - plot - 0.04 - side, across * side, side)
        for place, name in enumerate(own["stimulus"]):
            _picture(strip, pictures, name, (place + 0.04) * side, 0, 0.92 * side)
    return figure


def response_histograms(cards: Sequence[Mapping[str, Any]], pictures: Pictures) -> Figure:
    """A panel a stimulus: its picture, and its commonest labels with the machine's marked."""
    longest = max(len(bar["name"]) for card in cards for bar in [{"name": ""}, *card["bars"]])
    columns, letters = (3, 12) if longest <= 12 else (2, 30)
    line, width, start = 0.135, WIDTH / columns, 0.76 + 0.056 * min(longest + 1, letters)
    panel = line * (min(_LABELS_A_PANEL, max(5, *(len(card["bars"]) for card in cards))) + 1.2)
    height = 0.35 + panel * math.ceil(len(cards) / columns)
    figure = Figure((WIDTH, height))
    paper = _paper(figure, 0, 0, WIDTH, height)
    bars: dict[bool, list[tuple[float, float, float]]] = {True: [], False: []}
    for place, card in enumerate(cards):
        left, top = width * (place % columns), 0.35 + panel * (place // columns)
        if not _picture(paper, pictures, card["stimulus"], left + 0.03, top, 0.66):
            name = "\n".join(textwrap.wrap(shorten(card["stimulus"], 33), 11))
            paper.add_patch(Rectangle((left + 0.03, top), 0.66, 0.66, color="#eeeeee"))
            paper.text(left + 0.36, top + 0.33, name, ha="center", va="center", fontsize=6.5)
        ranked = sorted(card["bars"], key=lambda bar: (not bar["machine"], -bar["count"]))
        kept = [bar for bar in ranked if bar["count"] or bar["machine"]][:_LABELS_A_PANEL]
        for row, bar in enumerate(sorted(kept, key=lambda bar: -bar["count"])):
            y, length = top + line * (row + 0.5), 0.56 * bar["count"] / card["n"]
            weight = "bold" if bar["machine"] else "normal"
            paper.text(
                left + start - 0.04,
                y,
                shorten(bar["name"], letters),
                ha="right",
                va="center",
                fontsize=7,
                weight=weight,
            )
            paper.text(
                left + start + 0.03 + length, y, f"({bar['count']})", va="center", fontsize=6.5
            )
            bars[bar["machine"]].append((y, max(length, 0.008), left + start))
    for machine, colour, name in (
        (True, RED, "The machine’s label"),
        (False, GREY, "Other labels" if bars[True] else "Answers"),
    ):
        if bars[machine]:
            ys, lengths, lefts = zip(*bars[machine], strict=True)
            paper.barh(ys, lengths, 0.75 * line, lefts, color=colour, label=name)
    paper.legend(loc="upper left", ncols=2, fontsize=8, borderpad=0.1)
    return figure


def entropy_histogram(bits: Sequence[float], entropy: Block) -> Figure:
    """The stimuli's entropies, with what guessers would give."""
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


def evenly(size: int, most: int) -> list[int]:
    """Choose up to `most` of `size` places, from the first to the last."""
    return [round(place) for place in np.linspace(0, size - 1, min(size, most)).tolist()]


def _bars(axes: Axes, stimuli: pd.DataFrame, across: int, *, named: bool) -> None:
    places = np.arange(len(stimuli))
    axes.bar(places, stimuli["agreement"], 0.8, color=SKY)
    axes.vlines(
        places, stimuli["ci_low"], stimuli["ci_high"], "black", linewidth=0.8, label="95% interval"
    )
    if stimuli["chance"].notna().all():
        axes.hlines(stimuli["chance"], places - 0.5, places + 0.5, RED, "dashed", label="Chance")
    names = [shorten(name, 14) for name in stimuli["stimulus"]] if named else []
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
    axes.set_xlim(-0.5, across - 0.5)


def _curve(axes: Axes, stimuli: pd.DataFrame) -> None:
    places = evenly(len(stimuli), _CURVE_POINTS)
    shown, ranks = stimuli.iloc[places], np.add(places, 1)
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
    margin = (len(stimuli) - 1) / (_STRIP - 1) / 2
    axes.set(xlim=(1 - margin, len(stimuli) + margin), xlabel="Stimuli, in order of agreement")


def _axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def _paper(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Bare axes that measure inches from their top left: far quicker than axes for each panel."""
    axes = _axes(figure, left, bottom, width, height)
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    return axes


def _picture(
    paper: Axes, pictures: Pictures, name: str, left: float, top: float, side: float
) -> bool:
    image = pictures.image(name)
    if image is not None:
        width, height = (side * length / max(image.size) for length in image.size)
        # Viewers enlarge a small picture pixel by pixel, as they should, but shrink one coarsely.
        shown, dots = image.copy(), round(_DOTS_AN_INCH * side)
        shown.thumbnail((dots, dots), Image.Resampling.LANCZOS)
        paper.imshow(
            shown,
            extent=(left, left + width, top + height, top),
            aspect="auto",
            interpolation="none",
        )
        paper.add_patch(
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
