import threading

import pytest
import torch
from regressions import random_regressors

import duckrabbit as dr
from duckrabbit.core.interrupt import Cancelled, cancelled_by
from duckrabbit.models.aligned.features import FeatureExtractor


def test_the_logits_follow_the_documented_equation():
    regressors = random_regressors(2, n_classes=3, n_components=2, n_features=1)
    weights = torch.linspace(-1, 1, regressors.n_weights)
    a, b = weights[:2], weights[2:].reshape(2, 3)
    for image, logits in enumerate(regressors.logits(weights)):
        components, features = regressors.logit_components[image], regressors.features[image]
        assert torch.allclose(logits, components[0] + a @ components + features @ b, atol=1e-6)


def test_an_ensemble_is_read_member_by_member_and_can_be_cancelled():
    ensemble, pixels = dr.load_model("digits/ensemble"), torch.rand(2, 1, 28, 28)
    extractor = FeatureExtractor(ensemble, [], ensemble.labels.ids, [])
    logits, _ = extractor(pixels)
    assert logits.shape[1] > 1
    assert torch.allclose(extractor.base_logits(logits), ensemble(pixels), atol=1e-4)
    (cancel := threading.Event()).set()
    with cancelled_by(cancel), pytest.raises(Cancelled):
        extractor(pixels)
