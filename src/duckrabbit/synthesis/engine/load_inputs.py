"""Load a run's models and images, and check that they fit the method."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from duckrabbit.core.errors import UserError
from duckrabbit.datasets.mnist import DIGITS
from duckrabbit.models import load
from duckrabbit.models.base.classifier import Classifier
from duckrabbit.models.base.ensemble import as_ensemble
from duckrabbit.models.base.label_map import LabelMap
from duckrabbit.models.base.validate import require_gradients
from duckrabbit.models.load_prior import prior_shape
from duckrabbit.stimuli.convert import usual_shape
from duckrabbit.synthesis.base.method import Method
from duckrabbit.synthesis.base.source_images import SourceImages

AUTO = "auto"


def load_inputs(
    name: str,
    method: type[Method[Any]],
    models: Sequence[load.Model],
    labels: str | Path | LabelMap | None,
    images: Path | None,
    prior: str | Path | None,
) -> tuple[list[Classifier], SourceImages]:
    """Return the tried models, and the sources in the prior's shape, or else the first model's."""
    if images is not None and method.images == "never":
        raise UserError(f"{name} starts from no image. Leave out --images, or try perturb.")
    if prior not in (AUTO, None) and not method.takes_prior:
        raise UserError(f"{name} uses no prior. Leave out --prior.")
    if not (models := models or method.default_models):
        raise UserError(
            f"{name} needs a model. Give --model, such as digits/lenet or timm/resnet18.a1_in1k."
        )
    shapes = list(load.USUAL_SHAPES)
    if images is not None and any(map(load.may_be_bare, models)):
        shapes = [usual_shape(images), *(shapes if method.takes_prior else ())]
    own = None if prior is None or prior == AUTO else prior_shape(prior)
    if method.takes_prior and prior is not None:
        shapes.insert(0, own or load.DIGIT_SHAPE)
    loaded = load.load_models(models, shapes, labels)
    if method.needs_gradients:
        for model in loaded:
            require_gradients(model)
    judge = loaded[0] if method.takes_prior else as_ensemble(loaded)
    if images is not None:
        return loaded, SourceImages.in_folder(images, judge, own)
    if method.images != "required":
        return loaded, SourceImages.none(judge, own)
    if judge.shape != load.DIGIT_SHAPE or set(judge.labels.ids) != set(DIGITS):
        raise UserError(f"{name} changes existing images. Name their folder with --images.")
    return loaded, SourceImages.of_digits(judge)
