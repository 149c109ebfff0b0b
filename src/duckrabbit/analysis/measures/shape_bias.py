"""Shape bias (Geirhos et al. 2019), on images whose shape and texture name different classes."""

import numpy as np

from duckrabbit.analysis.data.condition_data import Block, ConditionData, MissingData
from duckrabbit.analysis.inference.jackknife import mean_of_rates
from duckrabbit.analysis.measures.agreement import over_stimuli


def shape_bias(condition: ConditionData) -> Block:
    """Of the answers that name the shape (`true_label`) or the texture, the share for the shape."""
    texture, has_texture = condition.scored("texture_label")
    shape, has_shape = condition.scored("true_label")
    trials = condition.trials
    conflict = (
        has_shape & has_texture & (trials["true_label"] != trials["texture_label"]).to_numpy()
    )
    decided = conflict & (shape | texture)
    if not decided.any():
        raise MissingData("answers for the shape or the texture of a conflicting image")
    models = {}
    for name in condition.answers.table.columns:
        answers = condition.answers.of(name)
        for_shape = conflict & np.asarray(answers == trials["true_label"])
        either = for_shape | (conflict & np.asarray(answers == trials["texture_label"]))
        if either.any():
            models[name] = over_stimuli(condition, for_shape, either)
    return {
        **mean_of_rates(condition.units, shape & decided, decided).as_share(),
        "guessing": 0.5,
        "n_trials": int(decided.sum()),
        "models": models,
    }
