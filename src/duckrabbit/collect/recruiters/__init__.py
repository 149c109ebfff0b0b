"""Recruiters: how participants enter from each source, and how they are sent back to it.

To add one, write a subclass of `Recruiter` in a file here, list it in `RECRUITERS`, and add its
name to `source` in design/config/hosting.py.
"""

from duckrabbit.collect.recruiters.base import Recruiter
from duckrabbit.collect.recruiters.prolific import Prolific
from duckrabbit.collect.recruiters.single_use import SingleUse
from duckrabbit.collect.recruiters.sona import Sona
from duckrabbit.collect.recruiters.survey_panel import SurveyPanel
from duckrabbit.design.config.schema import StudyFile

RECRUITERS: dict[str, type[Recruiter]] = {
    "link": Recruiter,
    "single-use": SingleUse,
    "prolific": Prolific,
    "sona": Sona,
    "panel": SurveyPanel,
}


def recruiter_for(file: StudyFile) -> Recruiter:
    """Return the recruiter that `recruit.source` names in a study file."""
    return RECRUITERS[file.recruit.source](file.recruit, file.hosting)
