"""Approving submissions and listing bonuses. Each asks first; a repeat pays nobody twice."""

import re
import time
from pathlib import Path

from duckrabbit.collect.prolific.account import Account, Confirm, cents_of, money
from duckrabbit.collect.prolific.submissions import AWAITING, Submission, submissions
from duckrabbit.core.errors import UserError
from duckrabbit.core.io.csv_files import read_text_table
from duckrabbit.core.io.files import new_file, require_free_file

LARGEST_APPROVAL = 1000
# Prolific approves in the background. What still awaits review after this long is sent again.
APPROVAL_TAKES_S = 3600


def approve(account: Account, confirm: Confirm) -> str:
    """Approve everybody who awaits review and answered every trial, excluded or not."""
    waiting = [s for s in submissions(account) if s.status == AWAITING]
    earned = [s for s in waiting if s.finished]
    sent = account.recall("approved", {})
    due = [s for s in earned if time.time() - sent.get(_mark(account, s), 0) > APPROVAL_TAKES_S]
    notes = ""
    if under_way := len(earned) - len(due):
        notes += f"\nProlific is still working on {under_way} earlier approval(s)."
    if doubtful := len(waiting) - len(earned):
        notes += f"\n{doubtful} submission(s) without all their answers are left; see `reconcile`."
    if not due:
        return f"There is nothing to approve.{notes}"
    total = money(sum(s.reward for s in due))
    if not confirm(f"Approving {len(due)} submission(s) pays {total} in rewards, plus fees."):
        return "Nothing was approved."
    for start in range(0, len(due), LARGEST_APPROVAL):
        part = due[start : start + LARGEST_APPROVAL]
        account.client.call(
            "POST", "/submissions/bulk-approve/", {"submission_ids": [s.id for s in part]}
        )
        sent |= {_mark(account, s): time.time() for s in part}
        account.remember("approved", sent)
    return (
        f"Approved {len(due)} for {total}. `reconcile` marks them as paid once Prolific has.{notes}"
    )


def list_bonuses(
    account: Account,
    out: Path,
    confirm: Confirm,
    *,
    amounts: str | Path,
    round_: int = 1,
    again: bool = False,
) -> str:
    """Write `id,amount` lines for Prolific's bulk bonus form. Paying is left to the researcher.

    `amounts` is the whole bonus of everybody who finished, or the path of a table that has one for
    each person. What Prolific reports as paid is taken off, and so is what an earlier list held,
    unless `again`.
    """
    require_free_file(out, overwrite=False)
    account.require(round_)
    found = [s for s in submissions(account) if s.round == round_]
    if isinstance(amounts, Path):
        wholes = _read_amounts(amounts, found)
    else:
        each = cents_of(amounts, "--amount")
        wholes = {s: each for s in found if s.finished}
    listed = account.recall("bonuses", {})
    owed = {
        s: whole - max(s.bonuses, 0 if again else listed.get(_mark(account, s), 0))
        for s, whole in wholes.items()
    }
    owed = {s: cents for s, cents in owed.items() if cents > 0}
    if not owed:
        return "Nobody is owed a bonus that was not paid or listed before, so no list was written."
    total = money(sum(owed.values()))
    if not confirm(f"Bonuses for {len(owed)} participant(s) come to {total}, plus fees."):
        return "No list was written."
    with new_file(out) as scratch:
        lines = [f"{s.prolific_id},{money(cents)}\n" for s, cents in owed.items()]
        scratch.write_text("".join(lines), encoding="utf-8")
    account.remember("bonuses", listed | {_mark(account, s): wholes[s] for s in owed})
    return f"Wrote {len(owed)} bonus(es), {total} in all, to {out}. Paste it into Prolific once."


def _read_amounts(path: Path, found: list[Submission]) -> dict[Submission, int]:
    known = {s.prolific_id: s for s in found} | {s.person.participant: s for s in found if s.person}
    table = read_text_table(path, required=("participant", "amount"))
    wholes: dict[Submission, int] = {}
    for row, id_, amount in zip(table.index, table["participant"], table["amount"], strict=True):
        if id_ not in known:
            raise UserError(f"{path}, row {row}: '{id_}' has no submission. Correct or remove it.")
        if known[id_] in wholes:
            raise UserError(f"{path}, row {row}: '{id_}' is listed twice. Keep one row.")
        # A decimal comma has one or two digits after it; any other might separate thousands.
        decimal = re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", amount)
        wholes[known[id_]] = cents_of(decimal, f"{path}, row {row}: the amount")
    return wholes


def _mark(account: Account, submission: Submission) -> str:
    return account.keys.derive("submission", submission.id)
