"""Drafting, publishing and pausing Prolific's study, and inviting people back to another."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql

from duckrabbit.collect.db.database import count_participants
from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.collect.db.roster import roster
from duckrabbit.collect.db.schema import recruits
from duckrabbit.collect.prolific.account import Account, Confirm, cents_of, money
from duckrabbit.collect.recruiters import recruiter_for
from duckrabbit.core.errors import UserError
from duckrabbit.design.config.schema import FILE_NAME
from duckrabbit.design.study import open_study

UNPUBLISHED = "UNPUBLISHED"
# No code pays or rejects by itself: `approve` first checks each submission against the answers.
_CODES = {
    "completed": ("COMPLETED", None),
    "excluded": ("FAILED_ATTENTION_CHECK", None),
    "withdrawn": ("OTHER", None),
    "declined": ("NO_CONSENT", "You chose not to take part."),
    "device": ("INCOMPATIBLE_DEVICE", "The study cannot run on your device."),
    "full": ("OTHER", "The study had no place left."),
}


def draft(account: Account) -> str:
    """Make the unpublished study, or bring it up to date. It spends nothing."""
    settings = _settings(account, account.file.recruit.participants)
    return _put(account, 1, settings)[1]


def publish(account: Account, round_: int, confirm: Confirm) -> str:
    """Open a draft or a paused study to participants."""
    study = account.require(round_)
    action = {UNPUBLISHED: "PUBLISH", "PAUSED": "START"}.get(study["status"])
    if action is None:
        return f"The study {study['id']} is {study['status']} already. Nothing was done."
    _require_finishable(account, study)
    if not confirm(f"{_cost(study)}\nParticipants will be sent to {study['external_study_url']}"):
        return "Nothing was published."
    return _move(account, study, action)


def halt(account: Account, round_: int, action: str) -> str:
    """Stop new people from joining: for now with PAUSE, for good with STOP."""
    study = account.require(round_)
    if study["status"] not in ("ACTIVE", *(["PAUSED"] if action == "STOP" else [])):
        return f"The study {study['id']} is {study['status']}. Nothing was done."
    return _move(account, study, action)


def invite(
    account: Account,
    *,
    to: Account | None = None,
    round_: int = 2,
    only: Sequence[str] = (),
    reward: str | None = None,
    minutes: int | None = None,
) -> str:
    """Draft a study that only this one's usable participants see. It spends nothing.

    It leads to the study `to`, or else back to each person's own session as a further round.
    """
    with transaction(account.engine, Access.READ) as db:
        ids = {
            row[0]: row[1]
            for row in db.execute(sql.select(recruits.c.participant, recruits.c.recruiter_id))
        }
        finished = {p.participant: p for p in roster(db) if p.complete and p.participant in ids}
    if unknown := [id_ for id_ in only if id_ not in finished]:
        raise UserError(
            f"'{unknown[0]}' is not the id of a participant who finished. Leave it out."
        )
    chosen = [p for id_, p in finished.items() if (id_ in only if only else p.usable)]
    if not chosen:
        raise UserError(f"Nobody in {account.folder} is usable yet, so there is nobody to invite.")
    host, round_ = (to, 1) if to else (account, round_)
    settings = _settings(host, len(chosen), reward, minutes)
    if (earlier := host.find(round_)) and earlier["status"] != UNPUBLISHED:
        return f"The study {earlier['id']} is {earlier['status']} already. Nothing was done."
    group = _group(account, host, round_, [ids[person.participant] for person in chosen])
    allowed = [{"filter_id": "participant_group_allowlist", "selected_values": [group]}]
    study, report = _put(host, round_, settings | {"filters": allowed})
    if to:
        return report
    with transaction(account.engine, Access.ALONE) as db:
        theirs = recruits.c.participant.in_([person.participant for person in chosen])
        invitation = account.keys.derive("invitation", study["id"])
        db.execute(sql.update(recruits).where(theirs).values(invited_to=invitation))
    if idle := sum(person.answered == person.total for person in chosen):
        report += f"\n{idle} of them have no further trials yet, and would only see the end page."
    return report


def _group(account: Account, host: Account, round_: int, members: list[str]) -> str:
    """One group for each choice of people, so that a changed choice leaves nobody behind in it."""
    key = "group/" + host.keys.derive("group", " ".join([str(round_), *sorted(members)]))
    group: str | None = host.recall(key)
    if group is None:
        first = account.require(1)
        home = "workspace" if first.get("workspace") else "project"
        body = {"name": f"{host.internal_name(round_)} {key[-6:]}", f"{home}_id": first.get(home)}
        group = str(host.client.call("POST", "/participant-groups/", body)["id"])
        host.remember(key, group)
    path = f"/participant-groups/{group}/participants/"
    host.client.call("POST", path, {"participant_ids": members})
    return group


def _settings(
    account: Account, places: int | None, reward: str | None = None, minutes: int | None = None
) -> dict[str, Any]:
    file = account.file
    prolific = file.recruit.prolific
    needed = {
        "hosting.public_url": file.hosting.public_url,
        "recruit.participants": places,
        "recruit.prolific.description": prolific.description,
        "recruit.prolific.minutes": minutes or prolific.minutes,
        "recruit.prolific.reward": reward or prolific.reward,
    }
    if missing := [key for key, value in needed.items() if not value]:
        raise UserError(
            f"{account.folder / FILE_NAME}: Prolific's study needs {', '.join(missing)}. "
            "Set them, and run this again."
        )
    codes: dict[str, dict[str, Any]] = {}
    for outcome, (code_type, reason) in _CODES.items():
        action = (
            {"action": "REQUEST_RETURN", "return_reason": reason}
            if reason
            else {"action": "MANUALLY_REVIEW"}
        )
        if code := getattr(file.recruit.codes, outcome):
            codes.setdefault(code, {"code": code, "code_type": code_type, "actions": [action]})
    return {
        "name": file.title,
        "description": prolific.description,
        "external_study_url": f"{file.hosting.public_url}{recruiter_for(file).entry_query()}",
        "is_external_study_url_secure": prolific.signed_entry,
        "device_compatibility": ["desktop", *(["tablet", "mobile"] if file.screen.phones else [])],
        "prolific_id_option": "url_parameters",
        "completion_codes": list(codes.values()),
        "total_available_places": places,
        "estimated_completion_time": minutes or prolific.minutes,
        "reward": cents_of(reward or prolific.reward, "The reward"),
    }


def _put(account: Account, round_: int, settings: dict[str, Any]) -> tuple[dict[str, Any], str]:
    study = account.find(round_)
    if study is None:
        named = settings | {"internal_name": account.internal_name(round_)}
        study, done = account.client.call("POST", "/studies/", named), "Drafted"
        account.remember(f"round/{round_}", study["id"])
    elif study["status"] == UNPUBLISHED:
        if study.get("filters") and "filters" in settings:
            # Screeners that the researcher added on Prolific's site stay.
            ours = {each["filter_id"] for each in settings["filters"]}
            settings["filters"] += [f for f in study["filters"] if f["filter_id"] not in ours]
        study, done = account.client.call("PATCH", f"/studies/{study['id']}/", settings), "Updated"
    else:
        return study, f"The study {study['id']} is {study['status']} already. Nothing was done."
    return study, f"{done} the study {study['id']}, which is not published.\n{_cost(study)}"


def _require_finishable(account: Account, study: dict[str, Any]) -> None:
    """Refuse to pay for visits to a study that cannot run, or whose code Prolific would reject."""
    count_participants(open_study(account.folder))
    accepted = {code.get("code") for code in study.get("completion_codes") or ()}
    if account.file.recruit.codes.completed not in accepted:
        raise UserError(
            f"{account.folder / FILE_NAME}: recruit.codes.completed is not among the codes of "
            f"Prolific's study {study['id']}. Make them the same; `draft` does so for a draft."
        )


def _move(account: Account, study: dict[str, Any], action: str) -> str:
    moved = account.client.call("POST", f"/studies/{study['id']}/transition/", {"action": action})
    return f"The study {study['id']} is now {moved['status']}."


def _cost(study: dict[str, Any]) -> str:
    places, reward = int(study["total_available_places"]), study["reward"]
    hourly = money(60 * reward / study["estimated_completion_time"])
    fees = f"{money(study['total_cost'])} with" if study.get("total_cost") else "before"
    return (
        f"{places} places × {money(reward)} ({hourly} an hour) = {money(places * reward)} in your "
        f"account's currency, {fees} Prolific's fees."
    )
