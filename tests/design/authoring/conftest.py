import pytest
from made_up import class_named, make_set

import duckrabbit as dr

# The labels that the model ranks next for each stimulus.
LOOKS = {
    "baseball": ["basketball", "tennis ball", "volcano", "golf ball", "daisy", "bagel"],
    "volcano": ["geyser", "lighter", "missile", "table lamp"],
}


@pytest.fixture
def competitive(tmp_path):
    """A study with competitive foils, on one baseball and one volcano."""
    rows = [
        {"machine_label": class_named(name), "then": list(map(class_named, like))}
        for name, like in LOOKS.items()
    ]
    return dr.init_study("dujmovic-1", tmp_path / "study", stimuli=make_set(tmp_path / "set", rows))
