"""Reading a participant's request. Whatever is malformed is `Refused`, with the reason."""

import hashlib
import re
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json
from starlette.requests import Request

from duckrabbit.collect.db.group_commit import Refused

Body = TypeVar("Body", bound=BaseModel)
_EVENT_KEY = re.compile(r"[A-Za-z0-9_.:-]{1,64}")


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")
    link: dict[str, str] = {}


class Exit(Entry):
    reason: Literal["declined", "device"]


def event_key(request: Request) -> str:
    key: str = request.path_params["key"]
    if not _EVENT_KEY.fullmatch(key):
        raise Refused(422, "An event's key has 1 to 64 of A-Z, a-z, 0-9 and _.:-")
    return key


def token(request: Request) -> str:
    """Hash the credential. The page makes it up, so a repeated consent enrols nobody twice."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme != "Bearer" or not 32 <= len(given) <= 128:
        raise Refused(401, "Send 'Authorization: Bearer' and 32 to 128 random characters.")
    return hashlib.sha256(given.encode()).hexdigest()


def number(request: Request, name: str) -> int:
    text = request.path_params[name]
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise Refused(422, f"The {name} must be a whole number of up to nine digits.")
    return int(text)


async def body(request: Request) -> Any:
    try:
        return from_json(await request.body() or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise Refused(422, f"The body is not JSON ({error}).") from None


async def parsed(request: Request, shape: type[Body]) -> Body:
    try:
        return shape.model_validate(await body(request))
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refused(
            422, f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}"
        ) from None
