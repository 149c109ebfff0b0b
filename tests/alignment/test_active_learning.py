import torch
from regressions import random_regressors

from duckrabbit.alignment.active_learning import (
    expected_information,
    margin_gradients,
    most_informative,
)
from duckrabbit.alignment.methods.empirical_bayes import initial_population_prior


def test_each_pick_is_the_one_that_a_naive_search_makes():
    regressors, shown = random_regressors(25), torch.arange(25) < 4
    prior = initial_population_prior(regressors)
    top, classes = regressors.offset.topk(2)
    margin, top_two = top[:, 0] - top[:, 1], regressors.offset.softmax(1).gather(1, classes).sum(1)
    design = margin_gradients(regressors, classes) * prior.variance.sqrt()
    information = expected_information(margin, top_two, torch.zeros(1))

    def margin_variances(images):
        precision = torch.eye(design.shape[1])
        for image in images:
            precision += information[image] * design[image].outer(design[image])
        return (design @ torch.linalg.inv(precision) * design).sum(1)

    information[4:] = expected_information(margin, top_two, margin_variances(range(4)))[4:]
    taken = [0, 1, 2, 3]
    for _ in range(6):
        rest = set(range(25)) - set(taken)
        taken.append(min(rest, key=lambda image: margin_variances([*taken, image]).sum()))
    assert most_informative(regressors, prior, prior.mean, shown, 6) == taken[4:]
    assert sorted(most_informative(regressors, prior, prior.mean, shown, 99)) == list(range(4, 25))
