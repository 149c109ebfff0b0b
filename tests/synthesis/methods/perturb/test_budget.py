import torch

from duckrabbit.synthesis.methods.perturb.budget import Budget


def test_rounding_never_lengthens_a_change_past_the_budget():
    change = torch.full((1, 1, 10, 10), 0.55) + torch.linspace(0, 0.1, 100).view(10, 10)
    rounded = Budget("l2", 6.1).rounded(change)
    assert rounded.flatten().tolist() == [0] * 63 + [1] * 37
