import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import softmax

import duckrabbit as dr
from duckrabbit.datasets.sample import sample_digits


@pytest.fixture(scope="session")
def blends(tmp_path_factory):
    """A folder of 150 images, each half one digit and half another, and their pixels."""
    folder, digits = tmp_path_factory.mktemp("blends"), sample_digits().images
    pairs = np.random.default_rng(0).choice(len(digits), (150, 2), replace=False)
    images = digits[pairs].mean(1).astype(np.uint8)
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / f"shape{number // 3}-{number % 3}.png")
    return folder, images


@pytest.fixture(scope="session")
def answered(blends):
    """Six simulated observers in two camps, which lean to the even and to the odd digits."""
    random, lean = np.random.default_rng(1), np.resize([2.0, -2.0], 10)
    logits = np.log(dr.load_model("digits/mlp").probabilities(blends[1]))
    names = [f"shape{number // 3}-{number % 3}" for number in range(len(logits))]
    return pd.concat(
        pd.DataFrame(
            {
                "participant": f"{camp}{number}",
                "stimulus": names,
                "response": random.multinomial(1, softmax(logits + side * lean, 1)).argmax(1),
                "kind": "simulated",
            }
        ).astype(str)
        for camp, side in (("even", 1), ("odd", -1))
        for number in range(3)
    ).reset_index(drop=True)


@pytest.fixture(scope="session")
def aligned(blends, answered, tmp_path_factory):
    few = answered[answered["participant"] == "odd0"][:12].assign(participant="<b>few/../")
    trials = pd.concat([answered, few], ignore_index=True)
    out = tmp_path_factory.mktemp("aligned") / "out"
    return dr.align(trials, out, model="digits/lenet", stimuli=blends[0], group_by="^[^-]+")


@pytest.fixture
def quick(blends, tmp_path, monkeypatch):
    """Align with little to compute, and without drawing the report."""
    monkeypatch.setattr("duckrabbit.alignment.write.write_alignment_report", lambda *_: None)
    monkeypatch.setattr("duckrabbit.alignment.data.dataset.read_original", lambda *_: None)
    defaults = {"model": "digits/logistic", "stimuli": blends[0], "panel": ()}
    return lambda trials, out="out", **more: dr.align(trials, tmp_path / out, **defaults | more)
