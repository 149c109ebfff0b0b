"""A study that recruits on the mock of Prolific, and people who have taken part in it."""

import pytest
from typer.testing import CliRunner

from duckrabbit.cli.main import app

SETTINGS = {"description": "Name ten digits.", "minutes": 6, "reward": 1.15}


@pytest.fixture
def command(host, study, tmp_path, monkeypatch):
    """Run `duckrabbit prolific NAME STUDY ...`, typing `answer` if asked; return its output."""
    monkeypatch.chdir(tmp_path)
    recruit = {"source": "prolific", "participants": 20, "prolific": SETTINGS}
    host.start(recruit=recruit, hosting={"public_url": "https://study.example"})

    def command(name, *options, answer=None, status=0):
        arguments = ["prolific", name, *map(str, [study, *options])]
        result = CliRunner().invoke(app, arguments, input=answer, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return command


class Crowd(dict):
    """Visitors, by a name that says how each behaved."""

    def ids(self, *names, key="PROLIFIC_PID"):
        return [self[name].link[key] for name in names]


@pytest.fixture
def crowd(command, host, prolific):
    """One person for each combination of a status on Prolific and of stored answers that matters.

    Four answered every trial: good, careless (who is excluded), regretful (who then withdrew) and
    slow (who timed out on Prolific).
    """
    command("draft")
    persons = {
        name: host.visitor(**prolific.send_someone(status=status))
        for name, status in {
            "good": "AWAITING REVIEW",
            "careless": "AWAITING REVIEW",
            "regretful": "AWAITING REVIEW",
            "partial": "AWAITING REVIEW",
            "absent": "AWAITING REVIEW",
            "slow": "TIMED-OUT",
            "returned": "RETURNED",
            "odd": "SOMETHING NEW",
        }.items()
    }
    persons["invented"] = host.visitor(PROLIFIC_PID="invented", STUDY_ID="study1", SESSION_ID="x")
    for name in ("good", "careless", "regretful", "slow"):
        host.finish(persons[name], attentive=name != "careless")
    for name in ("partial", "returned", "invented"):
        persons[name].consent()
    persons["partial"].answer(1)
    persons["regretful"].withdraw()
    return Crowd(persons)
