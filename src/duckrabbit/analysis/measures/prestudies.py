"""The tallies of Dujmović et al.'s two pre-studies: best and worst images, and free labels."""

import json

import pandas as pd

from duckrabbit.analysis.data.condition_data import Block
from duckrabbit.analysis.data.prepare import BEST_WORST
from duckrabbit.analysis.inference.intervals import exact_ends

MOST_LABELS_IN_RESULTS = 10


def best_worst_table(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each group, question and image: how often it was shown, and chosen."""
    cases = (
        trials.groupby(["stimulus", "question", "offer", "response"]).size().reset_index(name="n")
    ).astype({"question": "str", "offer": "str"})
    # Without a list of options, any image that was ever chosen is taken to have been on offer.
    chosen = cases[cases["response"] != ""].groupby("stimulus")["response"].unique().to_dict()
    cases["image"] = [
        json.loads(offer) if offer else list(chosen.get(group, ()))
        for group, offer in zip(cases["stimulus"], cases["offer"], strict=True)
    ]
    cases["guess"] = cases["n"] / cases["image"].map(len).where(cases["offer"] != "")
    rows = cases.explode("image").dropna(subset="image")
    rows["chosen"] = rows["n"] * (rows["image"] == rows["response"])
    table = rows.groupby(["stimulus", "question", "image"], as_index=False).agg(
        count=("chosen", "sum"), n=("n", "sum"), guessing=("guess", lambda g: g.sum(skipna=False))
    )
    return _with_shares(table.assign(guessing=table["guessing"] / table["n"]))


def best_and_worst(table: pd.DataFrame) -> Block:
    """For each group, each image's counts, and the images chosen most often: several if tied."""
    return {
        str(group): {
            question: {
                "chosen_most": own.loc[own["count"] == own["count"].max(), "image"].tolist(),
                "counts": dict(zip(own["image"], own["count"].tolist(), strict=True)),
                "ci": dict(
                    zip(own["image"], own[["ci_low", "ci_high"]].to_numpy().tolist(), strict=True)
                ),
            }
            for question in BEST_WORST
            if len(own := rows[rows["question"] == question])
        }
        for group, rows in table.groupby("stimulus")
    }


def free_label_table(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each stimulus and label, with how many participants wrote it.

    Letter case, spacing and a closing full stop make no difference. Spelling and plurals do.
    """
    labels = trials["response"].str.casefold().str.replace(r"\s+", " ", regex=True).str.strip(" .!")
    given = trials.assign(label=labels)[labels != ""]
    table = given.groupby(["stimulus", "label"])["participant"].nunique().reset_index(name="count")
    table["n"] = (
        trials.groupby("stimulus")["participant"].nunique().reindex(table["stimulus"]).to_numpy()
    )
    return _with_shares(table).sort_values(
        ["stimulus", "count"], ascending=[True, False], kind="stable"
    )


def free_labels(table: pd.DataFrame) -> Block:
    """For each stimulus, its commonest labels."""
    return {
        str(stimulus): [
            {
                "label": row["label"],
                "count": row["count"],
                "share": row["share"],
                "ci": [row["ci_low"], row["ci_high"]],
            }
            for row in rows.head(MOST_LABELS_IN_RESULTS).to_dict("records")
        ]
        for stimulus, rows in table.groupby("stimulus")
    }


def _with_shares(table: pd.DataFrame) -> pd.DataFrame:
    low, high = exact_ends(table["count"], table["n"])
    return table.assign(share=table["count"] / table["n"], ci_low=low, ci_high=high)
