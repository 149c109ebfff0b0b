import pytest
import torch
from torch import nn

import duckrabbit as dr
from duckrabbit.synthesis.gradients.pgd import logit_margin, projected_ascent


def brightness_above(level, sizes):
    """An objective for one-pixel images, which notes the size of each batch in `sizes`."""

    def objective(pixels, rows):
        sizes.append(len(rows))
        return pixels.flatten(), 255 * pixels.flatten() > level

    return objective


def ascend(objective, **options):
    """Take up to five steps of ten grey levels, from 80, 60 and 0."""
    start = torch.tensor([80, 60, 0]).view(3, 1, 1, 1)
    best = projected_ascent(
        start, objective, lambda images, direction, *_: images + 10 * direction.sign(), 5, **options
    )
    return (255 * best).round().flatten().tolist()


def test_an_image_leaves_the_batch_when_it_passes():
    sizes = []
    assert ascend(brightness_above(85, sizes)) == [90, 90, 50]
    assert sizes == [3, 3, 2, 2, 1, 1]
    assert ascend(brightness_above(85, []), stop_early=False) == [130, 110, 50]


def test_an_image_goes_on_until_the_exact_objective_agrees():
    sizes = []
    assert ascend(brightness_above(85, []), exact=brightness_above(95, sizes)) == [100, 100, 50]
    # Steps 1 and 2 score again only the image that seemed to pass. Steps 3 to 5 are all exact.
    assert sizes == [1, 1, 2, 2, 1]


def test_the_margin_is_the_log_odds_of_the_wanted_classes():
    model = dr.Classifier(nn.Flatten(), range(3), (1, 1, 3))
    logits = torch.tensor([[0.6, 0.3, 0.1]] * 3).log().view(3, 1, 1, 3)
    wanted = torch.tensor([[1, 0, 0], [0, 1, 0], [0, 1, 1]]).bool()
    values, passed = logit_margin([model], wanted, 0.5, every_model=False)(logits, torch.arange(3))
    assert values.exp().tolist() == pytest.approx([6 / 4, 3 / 7, 4 / 6])
    assert passed.tolist() == [True, False, False]


def test_controversial_images_need_no_prior(tmp_path):
    models = {"target_a": "digits/lenet", "target_b": "digits/mlp"}
    made = dr.synthesize(
        "controversial", tmp_path / "set", models=[*models.values()], prior=None, targets="3:7,7:3"
    )
    assert (len(dr.verify_set(made.folder)), made.info["prior"]) == (4, None)
    for column, model in models.items():
        probs = dr.load_model(model).probabilities(made.images())
        assert probs[range(4), made.manifest[column].astype(int)].min() > 0.9
