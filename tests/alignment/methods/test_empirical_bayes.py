import pytest
import torch
from regressions import random_regressors, sampled_answers

from duckrabbit.alignment.data.choices import Choices
from duckrabbit.alignment.methods import empirical_bayes


@pytest.mark.parametrize(("panel_sd", "feature_sd"), [(1.0, 0.0), (0.0, 1.2)])
def test_the_population_prior_is_recovered(panel_sd, feature_sd):
    regressors, random = random_regressors(400), torch.Generator().manual_seed(1)
    truth = {"temperature": 0, "panel": panel_sd, "bias": 0.7, "features": feature_sd}
    sd = torch.tensor(list(truth.values())).repeat_interleave(torch.tensor(regressors.block_sizes))
    people = [
        sampled_answers(regressors, sd * torch.randn(len(sd), generator=random), seed)
        for seed in range(30)
    ]
    prior = empirical_bayes.fit_population_prior(regressors, people)
    assert empirical_bayes.sd_by_block(regressors, prior) == pytest.approx(truth, abs=0.25)


def test_an_images_out_of_fold_logits_do_not_depend_on_its_own_answers(monkeypatch):
    monkeypatch.setattr(empirical_bayes, "_GROUP_FEATURE_SDS", (0.5,))
    regressors = random_regressors(50, n_features=40)
    fold, zeros = torch.arange(50) % empirical_bayes.N_FOLDS, torch.zeros(regressors.n_weights)
    answers = Choices.concatenate([sampled_answers(regressors, zeros, seed) for seed in range(3)])
    # Twenty more answers give the class 2 to image 7, which is in fold 2.
    more = Choices.concatenate([answers, Choices.with_all_options(0, [7] * 20, [2] * 20, 4)])
    before, after = (
        empirical_bayes.fit_group(regressors, each, fold, None) for each in (answers, more)
    )
    out_of_fold_change = after.out_of_fold_logits - before.out_of_fold_logits
    assert out_of_fold_change[fold == 2].abs().max() < 0.02
    assert (regressors.logits(after.weights) - regressors.logits(before.weights))[7, 2] > 0.2
