"""Shape bias (Geirhos et al. 2019), on images whose shape and texture are of different classes."""

from collections.abc import Iterator

import numpy as np
from markupsafe import Markup

from duckrabbit.analysis.base.built_in import BuiltInStatistic, Context
from duckrabbit.analysis.base.number_format import percent
from duckrabbit.analysis.base.phrases import ci_clause, html
from duckrabbit.analysis.base.score import model_rate
from duckrabbit.analysis.data.condition_data import Block, ConditionData, MissingData
from duckrabbit.analysis.inference.jackknife import mean_of_rates


class ShapeBias(BuiltInStatistic):
    """Of the answers that name the shape (`true_label`) or the texture, the share for the shape."""

    name = "shape_bias"
    title = "Shape bias"
    model_headers = (("shape_bias", "Shape bias", "percent"),)
    methods = (
        "Shape bias is the share of answers for the shape, among those for the shape or the "
        "texture of a conflicting image (Geirhos et al., 2019)."
    )

    def compute(self, condition: ConditionData) -> Block:
        chose_texture, has_texture = condition.score("texture_label")
        chose_shape, has_shape = condition.score("true_label")
        shape, texture = condition.trials["true_label"], condition.trials["texture_label"]
        conflict = has_shape & has_texture & (shape != texture).to_numpy()
        decided = conflict & (chose_shape | chose_texture)
        if not decided.any():
            raise MissingData("answers for the shape or the texture of a conflicting image")
        models = {}
        for model in condition.model_answers.table.columns:
            answers = condition.model_answers.per_trial(model)
            for_shape = conflict & np.asarray(answers == shape)
            for_either = for_shape | (conflict & np.asarray(answers == texture))
            if for_either.any():
                models[model] = model_rate(condition, for_shape, for_either)
        return {
            **mean_of_rates(condition.units, chose_shape & decided, decided).as_share(),
            "guessing": 0.5,
            "n_trials": int(decided.sum()),
            "models": models,
        }

    def model_columns(self, result: Block) -> dict[str, Block]:
        return {model: {"shape_bias": rate} for model, rate in result["models"].items()}

    def apa_sentences(self, result: Block, context: Context) -> Iterator[Markup]:
        yield html(
            "{}s’ shape bias was {}{}.",
            context.observer.capitalize(),
            percent(result["mean"]),
            ci_clause(result["ci"]),
        )
