"""The `recruit` and `hosting` sections of `study.yaml`.

Neither is part of the design, so both may change while a study runs. The file is made to be
shared, so secrets are never in it: they come from the environment.
"""

import secrets
from decimal import Decimal
from typing import Annotated, Literal, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from duckrabbit.design.config.base import Section, Text


def new_code() -> str:
    """Return a completion code that cannot be guessed from the study's other codes."""
    return "C" + secrets.token_hex(4).upper()[:7]


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be a whole address that starts with https://")
    return url


def _page_address(url: str) -> str:
    if "?" in url or "#" in url:
        raise ValueError("must end before the '?' or '#'")
    return _web_address(url).rstrip("/") + "/"


def _database(url: str) -> str:
    if url.startswith("$"):
        return url
    parts = urlsplit(url)
    if parts.scheme not in ("postgresql", "postgres"):
        raise ValueError("must be null (SQLite), postgresql://USER@HOST/NAME or $VARIABLE")
    if parts.password or "password" in parse_qs(parts.query):
        raise ValueError("holds a password, which belongs in the variable PGPASSWORD")
    return url


Address = Annotated[str, AfterValidator(_web_address)]
PageAddress = Annotated[str, AfterValidator(_page_address)]


class Codes(Section):
    """The code that each way of leaving shows. `excluded` falls back to `completed`."""

    completed: Text | None = None
    excluded: Text | None = None
    declined: Text | None = None
    device: Text | None = None
    withdrawn: Text | None = None
    full: Text | None = None

    @model_validator(mode="after")
    def _keep_the_completion_code_for_the_end(self) -> Self:
        for name in ("declined", "device", "full"):
            if self.completed and getattr(self, name) == self.completed:
                raise ValueError(f"gives the code for finishing as '{name}' too")
        return self


class Prolific(Section):
    signed_entry: bool = False
    description: Text | None = None
    minutes: PositiveInt | None = None
    reward: Annotated[Decimal, Field(gt=0, decimal_places=2)] | None = None
    study_id: Annotated[str, Field(pattern=r"^\w+$")] | None = None


class Sona(Section):
    url: PageAddress
    experiment_id: PositiveInt


class Panel(Section):
    id_parameter: Text = "id"
    completion_url: Address | None = None
    screened_url: Address | None = None
    full_url: Address | None = None


class Recruit(Section):
    source: Literal["link", "single-use", "prolific", "sona", "panel"] = "link"
    participants: PositiveInt | None = None
    lease_minutes: Annotated[float, Field(gt=0, le=525_600)] = 20
    resume_by_id: bool = False
    codes: Codes = Codes()
    prolific: Prolific = Prolific()
    sona: Sona | None = None
    panel: Panel = Panel()

    @model_validator(mode="after")
    def _has_what_the_source_needs(self) -> Self:
        if self.source == "prolific" and not self.codes.completed:
            raise ValueError("needs codes.completed, without which nobody can finish on Prolific")
        if self.source == "sona" and self.sona is None:
            raise ValueError("needs sona.url and sona.experiment_id, to grant credit")
        return self


class Hosting(Section):
    public_url: PageAddress | None = None
    database: Annotated[str, AfterValidator(_database)] | None = None
    requests_per_second: PositiveInt = 100
    arrivals_per_address: PositiveInt = 2000


def hosting_warnings(recruit: Recruit, hosting: Hosting, *, cells: int) -> list[str]:
    """Return what can run, but would cost participants or their pay."""
    warnings = []
    if recruit.participants and recruit.participants % cells:
        warnings.append(
            f"recruit.participants is {recruit.participants}, which does not divide among "
            f"{cells} cells, so they will differ by one."
        )
    if recruit.source != "link" and not (hosting.public_url or "").startswith("https://"):
        warnings.append(
            "hosting.public_url is not an https:// address. Set it to where participants will "
            "reach the study."
        )
    if recruit.source == "panel" and not (recruit.panel.completion_url or recruit.codes.completed):
        warnings.append(
            "Neither recruit.panel.completion_url nor recruit.codes.completed is set, so the "
            "panel cannot learn who finished."
        )
    return warnings
