"""What the server needs to know of a recruiter. By itself, this is the plain link."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from duckrabbit.design.config.hosting import Hosting, Recruit

Link = Mapping[str, str]
"""The query parameters of the address that a person opened."""

# Braces, brackets and percent signs mark a placeholder that the recruiter did not fill in.
_ID = re.compile(r"[\w.@+:=/|~-]{1,128}")


@dataclass(frozen=True)
class Claim:
    """Who a link says that its holder is."""

    id: str
    proof: str = ""
    """Something in the link that other participants cannot guess."""
    invitation: str = ""
    """The recruiter's id for the round that the link belongs to."""
    signed: bool | None = None
    """Whether the recruiter's signature holds, if one is required."""


class Recruiter:
    """Anybody with the address may take part, and nothing says who they are."""

    books_places: ClassVar[bool] = False
    """Whether the recruiter sends only as many people as are missing."""
    lists_ids: ClassVar[bool] = False
    """Whether only ids that were issued beforehand may enter."""

    def __init__(self, recruit: Recruit, hosting: Hosting) -> None:
        self.recruit, self.hosting = recruit, hosting

    @property
    def anonymous(self) -> bool:
        return not self.entry_query()

    def entry_query(self) -> str:
        """Return what follows the study's address in the link that the recruiter is given."""
        return ""

    def require_ready(self) -> None:
        """Raise `UserError` if participants could not enter, or could not be rewarded."""

    def claim(self, link: Link) -> Claim | None:
        """Read a link. This may wait for the network."""
        return None

    def code(self, outcome: str) -> str | None:
        """Return the code for a way of leaving, which is a key of `recruit.codes`."""
        codes = self.recruit.codes
        code: str | None = getattr(codes, outcome)
        return code or (codes.completed if outcome == "excluded" else None)

    def redirect(self, outcome: str, recruiter_id: str | None) -> str | None:
        """Return the recruiter's page for a way of leaving."""
        return None


def parameter(link: Link, name: str) -> str:
    """Return an id from a link, in any letter case of its name; empty if there is no real one."""
    value = next((v.strip() for key, v in link.items() if key.casefold() == name.casefold()), "")
    return value if _ID.fullmatch(value) else ""
