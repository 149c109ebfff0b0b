"""Figures of people and models side by side: the pairwise matrix, and the ranking of models."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from duckrabbit.analysis.base.number_format import counted, noun
from duckrabbit.analysis.data.condition_data import Block
from duckrabbit.report.figures.canvas import BLUE, GREY, RED, WIDTH, canvas, shorten
from duckrabbit.trials.columns import MODEL

_MOST_NAMED = 45


def pairwise_matrix(pairs: pd.DataFrame) -> Figure:
    """Draw the agreement of every two observers, from the table `observer_pairs`.

    People come first and then models, each in order of their mean agreement with people.
    """
    swapped = {
        f"{word}_{x}": f"{word}_{y}" for word in ("observer", "kind") for x, y in ("ab", "ba")
    }
    both_ways = pd.concat([pairs, pairs.rename(columns=swapped)], ignore_index=True)
    both_ways["with_people"] = both_ways["agreement"].where(both_ways["kind_b"] != MODEL)
    a, b = ["kind_a", "observer_a"], ["kind_b", "observer_b"]
    observers = both_ways.groupby(a)["with_people"].mean().reset_index()
    observers["model"] = observers["kind_a"] == MODEL
    observers = observers.sort_values(["model", "with_people"], ascending=[True, False])
    order = pd.MultiIndex.from_frame(observers[a])
    shares = both_ways.pivot(index=a, columns=b, values="agreement")
    size, n_people = len(order), int((~observers["model"]).sum())

    named = size <= _MOST_NAMED
    side = float(np.clip(2.6 + 0.13 * size, 3.4, WIDTH - 0.8)) if named else 4.6
    figure, axes = canvas(side + 0.8, side)
    image = axes.imshow(
        shares.reindex(index=order, columns=order), "cividis", vmin=0, vmax=1, interpolation="none"
    )
    if named:
        ticks = list(map(float, range(size)))
        names = [
            shorten(name, 24 if is_model else 12)
            for name, is_model in zip(observers["observer_a"], observers["model"], strict=True)
        ]
    else:
        # Too many to name, so one label stands in the middle of each group.
        groups = [
            (n_people / 2, n_people, noun(pairs["kind"].iloc[0])),
            ((n_people + size) / 2, size - n_people, "model"),
        ]
        ticks = [middle - 0.5 for middle, count, _ in groups if count]
        names = [counted(count, name) for _, count, name in groups if count]
    font = 7 if named and size > 12 else 9
    axes.set_xticks(ticks, names, rotation=90 if named else 0, fontsize=font)
    axes.set_yticks(ticks, names, rotation=0 if named else 90, va="center", fontsize=font)
    if 0 < n_people < size:
        axes.axhline(n_people - 0.5, color="white", linewidth=2)
        axes.axvline(n_people - 0.5, color="white", linewidth=2)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    figure.colorbar(image, shrink=0.6, format=PercentFormatter(1), label="Same label")
    return figure


def ranking(models: Sequence[Block], ceiling: Block, guessing: float | None) -> Figure:
    """Draw each model's agreement with the people, against the people's with each other."""
    figure, axes = canvas(WIDTH, 1.3 + 0.19 * len(models))
    axes.axvspan(*ceiling["ci"], color=GREY, alpha=0.3, linewidth=0)
    axes.axvline(ceiling["mean"], color="black", label="Ceiling, 95% interval")
    if guessing is not None:
        axes.axvline(guessing, color=RED, linestyle="dashed", label="Guessing")
    mean, low, high = np.array(
        [[row["agreement"]["mean"], *row["agreement"]["ci"]] for row in models]
    ).T
    ticks = np.arange(len(models))
    axes.errorbar(
        mean,
        ticks,
        xerr=[mean - low, high - mean],
        fmt="o",
        color=BLUE,
        markersize=4,
        label="Model, 95% interval",
    )
    axes.set_yticks(ticks, [shorten(row["model"], 40) for row in models], fontsize=8)
    axes.set(xlim=(0, 1), ylim=(len(models) - 0.4, -0.6), xlabel="Answers matched")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=3)
    return figure
