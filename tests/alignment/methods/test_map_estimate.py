import numpy as np
import pytest
import torch
from regressions import random_regressors, sampled_answers
from scipy import optimize

from duckrabbit.alignment.methods.map_estimate import BatchedLikelihood, map_estimate


def likelihood_of(regressors, answers):
    _, offered, counts = answers.count_responses()
    return BatchedLikelihood(regressors[None], counts[None], offered[None])


def test_the_map_estimate_is_what_a_general_optimiser_finds():
    regressors = random_regressors(60)
    size = regressors.n_weights
    likelihood = likelihood_of(regressors, sampled_answers(regressors, torch.ones(size) / 2, 0))

    def loss_and_gradient(weights):
        weights = torch.tensor(weights, dtype=torch.float32, requires_grad=True)
        loss = likelihood.nll(weights[None]) + (weights / 0.8).square().sum() / 2
        return loss.item(), torch.autograd.grad(loss, weights)[0].double().numpy()

    found = map_estimate(likelihood, torch.zeros(size), torch.full((size,), 0.8))[0]
    expected = optimize.minimize(loss_and_gradient, np.zeros(size), jac=True).x
    assert found.numpy() == pytest.approx(expected, abs=0.03)


def test_without_lapses_the_fisher_diagonal_is_that_of_the_hessian(monkeypatch):
    monkeypatch.setattr(
        "duckrabbit.alignment.methods.map_estimate.log_probs_with_lapses",
        lambda logits: logits.log_softmax(-1),
    )
    regressors = random_regressors(20)
    weights = torch.linspace(-1, 1, regressors.n_weights)
    likelihood = likelihood_of(regressors, sampled_answers(regressors, weights, 0))
    hessian = torch.autograd.functional.hessian(lambda w: likelihood.nll(w[None]), weights)
    assert torch.allclose(likelihood.fisher_diagonal(weights[None])[0], hessian.diag(), atol=1e-4)
