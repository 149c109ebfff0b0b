"""The examples in the docstrings of the `prolific_` functions, run against the mock."""

import pytest
from docstrings import run_examples

from duckrabbit.collect.prolific import bonuses, invitations, pay, studies, submissions


@pytest.mark.usefixtures("crowd")
def test_the_examples_run_in_the_order_of_a_study():
    for function in (
        studies.prolific_draft,
        studies.prolific_publish,
        studies.prolific_pause,
        studies.prolific_stop,
        submissions.prolific_reconcile,
        pay.prolific_approve,
        bonuses.prolific_bonuses,
        invitations.prolific_invite,
    ):
        run_examples(function, function.__name__)
