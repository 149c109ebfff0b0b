"""People and models side by side: the pairwise matrix, and the ranking against the ceiling."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from duckrabbit.analysis.base.number_format import noun
from duckrabbit.report.estimates import Block
from duckrabbit.report.figures.canvas import BLUE, GREY, RED, WIDTH, canvas, shorten
from duckrabbit.trials.columns import MODEL

MOST_MODELS = 60
_MOST_NAMED = 45


def pairwise_matrix(pairs: pd.DataFrame) -> Figure:
    """People first, then models, each in order of their agreement with the people."""
    sides = [
        pairs.rename(
            columns={
                f"observer_{x}": "one",
                f"kind_{x}": "own",
                f"observer_{y}": "other",
                f"kind_{y}": "theirs",
            }
        )
        for x, y in ("ab", "ba")
    ]
    both = pd.concat(sides, ignore_index=True)
    both["likeness"] = both["agreement"].where(both["theirs"] != MODEL)
    observers = both.groupby(["own", "one"])["likeness"].mean().reset_index()
    observers["model"] = observers["own"] == MODEL
    observers = observers.sort_values(["model", "likeness"], ascending=[True, False])
    order = pd.MultiIndex.from_frame(observers[["own", "one"]])
    shares = both.pivot(index=["own", "one"], columns=["theirs", "other"], values="agreement")
    size, people = len(order), int((~observers["model"]).sum())

    named = size <= _MOST_NAMED
    side = float(np.clip(2.6 + 0.13 * size, 3.4, WIDTH - 0.8)) if named else 4.6
    figure, axes = canvas(side + 0.8, side)
    image = axes.imshow(
        shares.reindex(index=order, columns=order), "cividis", vmin=0, vmax=1, interpolation="none"
    )
    if named:
        places, names = (
            list(map(float, range(size))),
            [
                shorten(name, 24 if model else 12)
                for name, model in zip(observers["one"], observers["model"], strict=True)
            ],
        )
    else:
        groups = [
            (people / 2, people, noun(pairs["kind"].iloc[0])),
            ((people + size) / 2, size - people, "model"),
        ]
        places = [middle - 0.5 for middle, count, _ in groups if count]
        names = [f"{count} {name}{'s' * (count > 1)}" for _, count, name in groups if count]
    font = 7 if named and size > 12 else 9
    axes.set_xticks(places, names, rotation=90 if named else 0, fontsize=font)
    axes.set_yticks(places, names, rotation=0 if named else 90, va="center", fontsize=font)
    if 0 < people < size:
        axes.axhline(people - 0.5, color="white", linewidth=2)
        axes.axvline(people - 0.5, color="white", linewidth=2)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    figure.colorbar(image, shrink=0.6, format=PercentFormatter(1), label="Same label")
    return figure


def ranking(models: Sequence[Block], ceiling: Block, guessing: float | None) -> Figure:
    """Each model's agreement with the people, beside theirs with each other."""
    figure, axes = canvas(WIDTH, 1.3 + 0.19 * len(models))
    axes.axvspan(*ceiling["ci"], color=GREY, alpha=0.3, linewidth=0)
    axes.axvline(ceiling["mean"], color="black", label="Ceiling, 95% interval")
    if guessing is not None:
        axes.axvline(guessing, color=RED, linestyle="dashed", label="Guessing")
    mean, low, high = np.array(
        [[row["agreement"]["mean"], *row["agreement"]["ci"]] for row in models]
    ).T
    places = np.arange(len(models))
    axes.errorbar(
        mean,
        places,
        None,
        [mean - low, high - mean],
        "o",
        color=BLUE,
        markersize=4,
        label="Model, 95% interval",
    )
    axes.set_yticks(places, [shorten(row["model"], 40) for row in models], fontsize=8)
    axes.set(xlim=(0, 1), ylim=(len(models) - 0.4, -0.6), xlabel="Answers matched")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=3)
    return figure
