"""Random regressors, and answers drawn from known weights, for testing the `shrunk` method."""

import torch

from duckrabbit.alignment.data.choices import Choices
from duckrabbit.models.aligned.features import Regressors, centred
from duckrabbit.models.aligned.heads import log_probs_with_lapses


def random_regressors(n_images, n_classes=4, n_components=3, n_features=5):
    random = torch.Generator().manual_seed(0)
    features = torch.randn(n_images, n_features, generator=random) / n_features**0.5
    return Regressors(
        centred(torch.randn(n_images, n_components, n_classes, generator=random)),
        torch.nn.functional.pad(features, (1, 0), value=1.0),
    )


def sampled_answers(regressors, weights, seed):
    """One answer to each image, by somebody who has these weights."""
    probs = log_probs_with_lapses(regressors.logits(weights)).exp()
    response = torch.multinomial(probs, 1, generator=torch.Generator().manual_seed(seed))[:, 0]
    return Choices.with_all_options(0, range(len(response)), response, probs.shape[1])
