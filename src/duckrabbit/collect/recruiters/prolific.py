"""Entering from Prolific and leaving for it."""

from urllib.parse import urlencode

from duckrabbit.collect.recruiters.base import Claim, Link, Recruiter, parameter
from duckrabbit.collect.recruiters.prolific_signature import Signatures
from duckrabbit.core.errors import UserError
from duckrabbit.design.config.hosting import Hosting, Recruit

PARAMETERS = ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")
COMPLETION_URL = "https://app.prolific.com/submissions/complete"


class Prolific(Recruiter):
    books_places = True

    def __init__(self, recruit: Recruit, hosting: Hosting) -> None:
        super().__init__(recruit, hosting)
        self._signatures = Signatures(hosting.public_url or "")

    def entry_query(self) -> str:
        return "?" + "&".join(name + "={{%" + name + "%}}" for name in PARAMETERS)

    def require_ready(self) -> None:
        if self.recruit.prolific.signed_entry and not self.hosting.public_url:
            raise UserError(
                "recruit.prolific.signed_entry needs hosting.public_url, since that address is "
                "part of what Prolific signs. Set it."
            )

    def claim(self, link: Link) -> Claim | None:
        ids = {name: parameter(link, name) for name in PARAMETERS}
        if not all(ids.values()):
            return None
        person, study, submission = ids.values()
        signed = None
        if self.recruit.prolific.signed_entry:
            signed = self._signatures.vouch(link.get("prolific_token", ""), ids)
        return Claim(person, proof=submission, invitation=study, signed=signed)

    def redirect(self, outcome: str, recruiter_id: str | None) -> str | None:
        code = self.code(outcome)
        return f"{COMPLETION_URL}?{urlencode({'cc': code})}" if code else None
