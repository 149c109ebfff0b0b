"""Links that the researcher hands out, each for one person, on any number of devices."""

from duckrabbit.collect.recruiters.base import Identity, Link, Recruiter, id_from_link


class SingleUse(Recruiter):
    """The link holds a random key from `make_links`, which serves as the person's id."""

    only_issued_ids = True

    def entry_query(self) -> str:
        return "?key=KEY"

    def identify(self, link: Link) -> Identity | None:
        key = id_from_link(link, "key")
        return Identity(key, proof=key) if key else None
