import pytest
from made_up import make_set, some_classes
from visitors import configure

import duckrabbit as dr
from duckrabbit.design.study import open_study


@pytest.fixture
def design(tmp_path):
    """`design(rows, **settings)` opens a zhou-1 study whose file has these changed settings.

    `rows` is a number of stimuli with different labels, or the rows of `make_set`.
    """

    def design(rows=12, **settings):
        rows = some_classes(rows) if isinstance(rows, int) else rows
        stimuli = make_set(tmp_path / "set", rows, side=8)
        folder = dr.init_study("zhou-1", tmp_path / "study", stimuli=stimuli)
        configure(folder, **settings)
        return open_study(folder)

    return design
