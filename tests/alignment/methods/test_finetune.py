import threading

import pytest
import torch
from helpers import rounded

from duckrabbit.alignment.methods import finetune
from duckrabbit.core.interrupt import Cancelled, cancelled_by


def test_the_papers_recipe_learns_and_resumes_where_it_stopped(align_quickly, trials, monkeypatch):
    options, shards_started = {"method": "paper", "effort": 0.02}, []
    trials = trials[trials["participant"].isin(["even0", "even1", "odd0"])]
    whole = align_quickly(trials, "whole", **options).results
    assert whole["individual"]["nll"] < whole["group"]["nll"] < whole["base"]["nll"]
    train = finetune._Trainer.__call__

    def interrupted_once(self, item, seed):
        shards_started.append(seed)
        if len(shards_started) == 10:
            raise KeyboardInterrupt
        return train(self, item, seed)

    monkeypatch.setattr(finetune._Trainer, "__call__", interrupted_once)
    with pytest.raises(KeyboardInterrupt, match="again"):
        align_quickly(trials, **options)
    assert rounded(align_quickly(trials, **options).results) == rounded(whole)
    # The group's epochs, three people, and the one shard that was interrupted.
    assert len(shards_started) == finetune.EPOCHS + 3 + 1


def test_cancelled_training_stops_before_its_next_step(align_quickly, two_people, monkeypatch):
    cancel, steps = threading.Event(), []
    monkeypatch.setattr("duckrabbit.models.base.classifier.raise_if_cancelled", lambda: None)
    monkeypatch.setattr(torch.optim.Adam, "step", lambda _: steps.append(cancel.set()))
    with cancelled_by(cancel), pytest.raises(Cancelled):
        align_quickly(two_people, method="paper", effort=0.01)
    assert len(steps) == 1
