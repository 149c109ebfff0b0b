import pytest
import torch
from sklearn.linear_model import LogisticRegression

from duckrabbit.models.training.fit.linear_probe import ridge_head


def test_the_head_is_the_ridge_regression_of_scikit_learn():
    features = 3 * torch.randn(90, 4) + 5
    classes = (features[:, :3] + 3 * torch.randn(90, 3)).argmax(1)
    weight, bias, penalty = ridge_head(features, torch.eye(3)[classes])
    inputs = (features - features.mean(0)) / (features - features.mean(0)).std()
    theirs = LogisticRegression(C=1 / (90 * penalty), tol=1e-8).fit(inputs.double(), classes)
    ours = (features @ weight.T + bias).softmax(1).numpy()
    assert ours == pytest.approx(theirs.predict_proba(inputs.double()), abs=2e-3)
