"""Any panel that passes an id in, and wants the person sent back to an address with it."""

from urllib.parse import quote

from duckrabbit.collect.recruiters.base import Claim, Link, Recruiter, parameter


class Panel(Recruiter):
    def entry_query(self) -> str:
        return f"?{quote(self.recruit.panel.id_parameter, safe='')}=ID"

    def claim(self, link: Link) -> Claim | None:
        id_ = parameter(link, self.recruit.panel.id_parameter)
        return Claim(id_) if id_ else None

    def redirect(self, outcome: str, recruiter_id: str | None) -> str | None:
        panel = self.recruit.panel
        finished = dict.fromkeys(("completed", "excluded"), panel.completion_url)
        template = (finished | {"full": panel.full_url}).get(outcome, panel.screened_url)
        if template is None or recruiter_id is None:
            return None
        for name, value in (("id", recruiter_id), ("code", self.code(outcome) or "")):
            template = template.replace(f"{{{name}}}", quote(value, safe=""))
        return template
