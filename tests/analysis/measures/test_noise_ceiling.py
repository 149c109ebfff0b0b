"""The noise ceiling and the ranking of models, against a naive loop over the trials."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import block_of, random_trials
from observer_loops import answers_by_observer


@pytest.mark.parametrize("seed", range(3))
def test_the_ceiling_and_the_ranking(seed):
    table = random_trials(seed)
    again = (
        table[table["kind"] == "human"].sample(9, random_state=0).assign(response="a", repeat=True)
    )
    table = pd.concat([table.assign(repeat=False), again])
    people, models = table[table["kind"] == "human"], answers_by_observer(table, "model")
    another, majority, bound = [], [], []

    def wins(response, rows):
        tally = Counter(label for label in rows["response"] if label)
        tops = [label for label in tally if tally[label] == max(tally.values())]
        return (response in tops) / max(len(tops), 1)

    for row in people.itertuples():
        everyone = people[people["stimulus"] == row.stimulus]
        others = everyone[everyone["participant"] != row.participant]
        another.append((others["response"] == row.response).mean() * (row.response != ""))
        majority.append(wins(row.response, others))
        bound.append(wins(row.response, everyone))
    block = block_of(table)
    found = [
        block["ceiling"][key]["mean"]
        for key in ("human_human", "majority_of_others", "upper_bound")
    ]
    assert found == pytest.approx(np.mean([another, majority, bound], 1))
    scores = {
        name: (people["stimulus"].map(own) == people["response"]).mean()
        for name, own in models.items()
    }
    ranking = block["model_ranking"]
    assert [row["model"] for row in ranking] == sorted(scores, key=lambda name: -scores[name])
    for row in ranking[1:]:
        assert row["minus_ceiling"]["mean"] == pytest.approx(scores[row["model"]] - found[0])
        assert row["minus_best"]["mean"] == pytest.approx(
            scores[row["model"]] - max(scores.values())
        )
