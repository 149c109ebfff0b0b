"""Where participants come from. A new recruiter is one file here and one line below."""

from duckrabbit.collect.recruiters.base import Recruiter
from duckrabbit.collect.recruiters.prolific import Prolific
from duckrabbit.collect.recruiters.single_use import SingleUse
from duckrabbit.collect.recruiters.sona import Sona
from duckrabbit.collect.recruiters.survey_panel import Panel
from duckrabbit.design.config.schema import StudyFile

RECRUITERS: dict[str, type[Recruiter]] = {
    "link": Recruiter,
    "single-use": SingleUse,
    "prolific": Prolific,
    "sona": Sona,
    "panel": Panel,
}


def recruiter_for(file: StudyFile) -> Recruiter:
    """Return the recruiter that a study file names."""
    return RECRUITERS[file.recruit.source](file.recruit, file.hosting)
