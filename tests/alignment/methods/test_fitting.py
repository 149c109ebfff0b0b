import numpy as np
import pytest
import torch
from scipy import optimize

from duckrabbit.alignment.active_learning import _sharpness, _slopes, most_revealing
from duckrabbit.alignment.data.choices import Choices
from duckrabbit.alignment.methods import empirical_bayes
from duckrabbit.alignment.methods.map_estimate import Problems, information, most_probable
from duckrabbit.models.aligned.features import Cues, centred
from duckrabbit.models.aligned.heads import Posterior, expected_logits, with_lapses


def random_cues(count, classes=4, leanings=3, features=5):
    random = torch.Generator().manual_seed(0)
    own = torch.randn(count, features, generator=random) / features**0.5
    return Cues(
        centred(torch.randn(count, leanings, classes, generator=random)),
        torch.nn.functional.pad(own, (1, 0), value=1.0),
    )


def answers(cues, weights, seed):
    chances = with_lapses(cues.logits + cues.weighed(weights)).exp()
    response = torch.multinomial(chances, 1, generator=torch.Generator().manual_seed(seed))[:, 0]
    return Choices.among_all(0, range(len(response)), response, chances.shape[1])


def problem_of(cues, given):
    _, offered, counts = given.tallied()
    return Problems(cues[None], counts[None], offered[None])


def test_the_search_finds_what_a_general_optimiser_does():
    cues = random_cues(60)
    size = sum(cues.sizes)
    problem = problem_of(cues, answers(cues, torch.ones(size) / 2, 0))

    def loss(weights):
        weights = torch.tensor(weights, dtype=torch.float32, requires_grad=True)
        total = problem.surprise(weights[None]) + (weights / 0.8).square().sum() / 2
        return total.item(), torch.autograd.grad(total, weights)[0].double().numpy()

    found = most_probable(problem, torch.zeros(size), torch.full((size,), 0.8))[0]
    assert found.numpy() == pytest.approx(
        optimize.minimize(loss, np.zeros(size), jac=True).x, abs=0.03
    )


def test_the_information_is_the_curvature_of_the_likelihood(monkeypatch):
    monkeypatch.setattr(
        "duckrabbit.alignment.methods.map_estimate.with_lapses", lambda z: z.log_softmax(-1)
    )
    cues = random_cues(20)
    weights = torch.linspace(-1, 1, sum(cues.sizes))
    problem = problem_of(cues, answers(cues, weights, 0))
    curvature = torch.autograd.functional.hessian(lambda w: problem.surprise(w[None]), weights)
    assert torch.allclose(information(problem, weights[None])[0], curvature.diag(), atol=1e-4)


@pytest.mark.parametrize(("leaning", "feature"), [(1.0, 0.0), (0.0, 1.2)])
def test_how_much_people_differ_is_recovered(leaning, feature):
    cues, random = random_cues(400), torch.Generator().manual_seed(1)
    sds = torch.tensor([0, leaning, 0.7, feature]).repeat_interleave(torch.tensor(cues.sizes))
    people = [answers(cues, sds * torch.randn(len(sds), generator=random), n) for n in range(30)]
    found = empirical_bayes.spread_in_words(cues, empirical_bayes.fit_spread(cues, people))
    wanted = {"temperature": 0, "panel": leaning, "bias": 0.7, "features": feature}
    assert found == pytest.approx(wanted, abs=0.25)


def test_an_images_group_logits_come_from_a_fit_without_it(monkeypatch):
    monkeypatch.setattr(empirical_bayes, "_GROUP_FEATURE_SDS", (0.5,))
    cues, fold = random_cues(50, features=40), torch.arange(50) % empirical_bayes.FOLDS
    given = Choices.joined([answers(cues, torch.zeros(sum(cues.sizes)), n) for n in range(3)])
    loud = Choices.joined([given, Choices.among_all(0, [7] * 20, [2] * 20, 4)])
    before, after = (empirical_bayes.fit_group(cues, each, fold, None) for each in (given, loud))
    assert torch.allclose(before.logits[fold == 2], after.logits[fold == 2], atol=0.02)
    assert cues.weighed(after.weights - before.weights)[7, 2] > 0.2


def test_doubt_flattens_a_prediction_as_sampling_the_weights_would():
    cues = random_cues(30, classes=2)
    size = sum(cues.sizes)
    person = Posterior(torch.linspace(-1, 1, size), torch.full((size,), 0.5))
    draws = person.mean + 0.5**0.5 * torch.randn(4000, size, generator=torch.Generator())
    sampled = (cues.logits + cues[None].weighed(draws)).softmax(-1).mean(0)
    sure = (cues.logits + cues.weighed(person.mean)).softmax(-1)
    assert (expected_logits(cues, person).softmax(-1) - sampled).abs().max() < 0.03
    assert (sure - sampled).abs().max() > 0.08


def test_each_pick_is_the_one_that_a_naive_search_makes():
    cues, shown = random_cues(25), torch.arange(25) < 4
    spread = empirical_bayes.first_guess(cues)
    top, classes = cues.logits.topk(2)
    gap, both = top[:, 0] - top[:, 1], cues.logits.softmax(1).gather(1, classes).sum(1)
    slopes = _slopes(cues, classes) * spread.variance.sqrt()
    weight = _sharpness(gap, both, torch.zeros(1))

    def variances(images):
        held = sum(weight[n] * slopes[n].outer(slopes[n]) for n in images)
        return (slopes @ torch.linalg.inv(torch.eye(slopes.shape[1]) + held) * slopes).sum(1)

    weight[4:], taken = _sharpness(gap, both, variances(range(4)))[4:], [0, 1, 2, 3]
    for _ in range(6):
        taken.append(min(set(range(25)) - set(taken), key=lambda n: variances([*taken, n]).sum()))
    assert most_revealing(cues, spread, spread.mean, shown, 6) == taken[4:]
    assert sorted(most_revealing(cues, spread, spread.mean, shown, 99)) == list(range(4, 25))
