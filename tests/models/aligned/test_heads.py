import torch
from regressions import random_regressors

from duckrabbit.models.aligned.heads import DiagonalGaussian, predictive_logits


def test_the_predictive_logits_match_an_average_over_sampled_weights():
    regressors = random_regressors(30, n_classes=2)
    size = regressors.n_weights
    posterior = DiagonalGaussian(torch.linspace(-1, 1, size), torch.full((size,), 0.5))
    noise = torch.randn(4000, size, generator=torch.Generator().manual_seed(0))
    sampled = regressors[None].logits(posterior.mean + 0.5**0.5 * noise).softmax(-1).mean(0)
    at_the_mean = regressors.logits(posterior.mean).softmax(-1)
    assert (predictive_logits(regressors, posterior).softmax(-1) - sampled).abs().max() < 0.03
    assert (at_the_mean - sampled).abs().max() > 0.08
