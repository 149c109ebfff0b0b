"""Stacking the tables of several files, without ever making one person of two."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from duckrabbit.core.errors import UserError
from duckrabbit.core.io.header_rows import MOST_ROWS, too_many_rows
from duckrabbit.trials.columns import ANONYMOUS, MODEL
from duckrabbit.trials.diagnostics import Origin, format_notes
from duckrabbit.trials.duplicates import settle_duplicates
from duckrabbit.trials.options import Reading

# How many fields of a visit name the person, their round, and their session.
_PERSON, _ROUND, _SESSION = 3, 4, 5


@dataclass(frozen=True, eq=False)
class Part:
    """One file's checked table. `named` is whether the user named the file, or only its folder."""

    path: Path
    table: pd.DataFrame
    origin: Origin
    named: bool

    @cached_property
    def visits(self) -> set[tuple[str, ...]]:
        """Who answered. One id may come back in another file for another round or session."""
        people = self.table[["kind", "participant", "study", "round", "session"]].drop_duplicates()
        return set(people[people["kind"] != MODEL].itertuples(index=False, name=None))

    @property
    def has_many(self) -> bool:
        ids = {visit[1] for visit in self.visits}
        return len(ids) > 1 or ANONYMOUS in ids


def join_parts(parts: list[Part], reading: Reading) -> pd.DataFrame:
    """Stack the tables, with a `study` column if they are of several. `attrs` gets the notes."""
    if not parts:
        raise UserError("No trial table was given. Name at least one.")
    if sum(len(part.table) for part in parts) > MOST_ROWS:
        raise too_many_rows("The stack of these tables")
    if reading.pool and not reading.same_participants:
        _refuse_shared_ids(parts)
    studies = {Path(): parts} if reading.pool else _studies(parts)
    peopled = [place for place, members in studies.items() if any(p.visits for p in members)]
    names = dict(zip(peopled, _short_names(peopled), strict=True)) if len(peopled) > 1 else {}
    notes, tables = format_notes([part.origin for part in parts]), []
    columns = list(dict.fromkeys(name for part in parts for name in part.table.columns))
    for place, members in studies.items():
        if not reading.same_participants and (clash := _clash(members, _SESSION)):
            raise UserError(
                f"The participant '{clash[0]}' is in both {clash[1]} and {clash[2]}. If that is "
                "one person, pass --same-participants; if two, rename one of them."
            )
        if not reading.same_participants and (again := _clash(members, _PERSON)):
            notes.append(
                f"'{again[0]}' in {again[1]} and in {again[2]} is taken as one person, who came "
                "back for another round or session; so are others like them."
            )
        for part in members:
            table = part.table.reindex(columns=columns, fill_value="")
            study = table["study"].replace("", names.get(place, ""))
            tables.append(table.assign(study="" if reading.pool else study))
    if names:
        notes.append(
            f"The tables are taken as {len(names)} studies ({', '.join(names.values())}); "
            "--pool makes them one."
        )
    joined = pd.concat(tables, ignore_index=True)
    if reading.same_participants and len(parts) > 1:
        origin = Origin("The stack of these tables")
        joined = settle_duplicates(joined, origin, reading.duplicates).reset_index(drop=True)
        notes += format_notes([origin])
    joined.attrs = {"notes": notes, "same_participants": reading.same_participants}
    return joined


def _refuse_shared_ids(parts: list[Part]) -> None:
    studies: dict[tuple[str, ...], str] = {}
    for visit in sorted(visit for part in parts for visit in part.visits):
        if visit[1] != ANONYMOUS and studies.setdefault(visit[:2], visit[2]) != visit[2]:
            raise UserError(
                f"The participant '{visit[1]}' is in several studies that --pool would join. "
                "If that is one person, pass --same-participants; if two, rename one of them."
            )


def _studies(parts: list[Part]) -> dict[Path, list[Part]]:
    """A folder is a study, and so is a named file of many people.

    Files of many people that share ids are separate studies even within one folder. Files that
    hold different rounds of the same people are not.
    """
    folders: dict[Path, list[Part]] = defaultdict(list)
    for part in parts:
        folders[part.path.resolve().parent].append(part)
    studies: dict[Path, list[Part]] = defaultdict(list)
    for folder, members in folders.items():
        crowded = [part for part in members if part.has_many]
        # Sessions are often dates, which differ between any two studies.
        clash = _clash(crowded, _ROUND) is not None
        rounds = not clash and _clash(crowded, _PERSON) is not None
        for part in members:
            apart = part.has_many and not rounds and (part.named or clash)
            studies[part.path.resolve() if apart else folder].append(part)
    return {
        members[0].path.resolve() if len(members) == 1 else place: members
        for place, members in studies.items()
    }


def _clash(parts: list[Part], depth: int) -> tuple[str, Path, Path] | None:
    """Find an id in two files whose visits agree on their first `depth` fields."""
    home: dict[tuple[str, ...], Path] = {}
    for part in parts:
        for visit in sorted(part.visits):
            if visit[1] != ANONYMOUS and home.setdefault(visit[:depth], part.path) != part.path:
                return visit[1], home[visit[:depth]], part.path
    return None


def _short_names(places: list[Path]) -> list[str]:
    """Name each study by the last part of its path that tells them all apart."""
    paths = [(place if place.is_dir() else place.with_suffix("")).parts for place in places]
    for depth in range(1, max(map(len, paths)) + 1):
        for tails in ([p[-depth:][:1] for p in paths], [p[-depth:] for p in paths]):
            if len(set(tails)) == len(tails):
                return ["-".join(tail) for tail in tails]
    return [f"{place.parent.name}-{place.name}" for place in places]
