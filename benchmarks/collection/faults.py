"""A whole study under faults: the server killed, connections cut, tabs duplicated, people leaving.

Every answer is sent with a unique response time, which shows which answer a stored row came from.
The run exits with status 1 if an acknowledged answer is lost or doubled, or the cells end uneven.
"""

import argparse
import asyncio
import json
import random
import secrets
import shutil
import sys
from collections import Counter, defaultdict
from itertools import count

from rig import CELLS, Connection, Server, temporary_study

import duckrabbit as dr
from duckrabbit.collect.manage import study_status
from duckrabbit.design.protocol.payloads import sample_answer

TRIALS, AT_ONCE, THINK_S, LONGEST_S = 40, 40, 0.3, 900
# The share of requests whose connection is cut, and of people who answer in two tabs.
CUT, DUPLICATED = 0.05, 0.2
# The share who drop out of each cell: 30% overall, and unequal, as when one condition is dull.
DROPOUT = (0.1, 0.2, 0.35, 0.45)


class Run:
    """The simulated participants, and a record of what they sent and were told.

    `sent` and `firsts` hold, for each (participant, trial number), the unique response times that
    were sent, and those that the server said it had kept as the first.
    """

    def __init__(self, server, seed):
        self.server, self.rng, self.unique_times = server, random.Random(seed), count(1)
        self.sent, self.firsts, self.acknowledged = defaultdict(set), defaultdict(list), set()
        self.tally, self.dropouts_due = Counter(), [0.0] * CELLS

    async def call(self, connection, *request):
        """Try until the server replies, as the page does."""
        data = connection.request(*request)
        while True:
            try:
                if self.rng.random() < CUT:
                    # In the middle of the request, or after it but before the reply is read.
                    await connection.send(data[: self.rng.choice([len(data) - 3, len(data)])])
                    await asyncio.sleep(self.rng.uniform(0, 0.01))
                    self.tally["connections cut"] += 1
                    raise ConnectionError
                await connection.send(data)
                status, body = await connection.receive()
                if status == 200:
                    return json.loads(body)
                assert status in (429, 503), (status, body)
            except (OSError, asyncio.IncompleteReadError):
                connection.cut()
            await asyncio.sleep(self.rng.uniform(0.05, 0.3))

    async def tab(self, token, session, last):
        """Answer the trials up to number `last`, as one browser tab."""
        connection = Connection(self.server.port, token)
        for trial in session["remaining"][:last]:
            await asyncio.sleep(self.rng.uniform(0, 2 * THINK_S))
            key, rt_ms = (session["participant"], trial["number"]), next(self.unique_times)
            self.sent[key].add(rt_ms)
            body = sample_answer(trial, rt_ms, rt_ms=rt_ms)
            if (await self.call(connection, "PUT", f"trials/{key[1]}/answer", body))["first"]:
                self.firsts[key].append(rt_ms)
            self.acknowledged.add(key)
        connection.cut()

    async def people_one_after_another(self):
        """Take part again and again, each time as a new person, until cancelled."""
        while True:
            token = secrets.token_hex(24)
            connection = Connection(self.server.port, token)
            try:
                while (session := await self.call(connection, "PUT", "session", {}))[
                    "state"
                ] == "full":
                    await asyncio.sleep(1)
                cell = session["remaining"][0]["part"]
                # Dropouts are spread evenly, not at random, so each cell gets its exact share.
                self.dropouts_due[cell] += DROPOUT[cell]
                leaves = self.dropouts_due[cell] >= 0.5
                self.dropouts_due[cell] -= leaves
                last, tabs = (
                    self.rng.randrange(TRIALS) if leaves else TRIALS,
                    1 + (self.rng.random() < DUPLICATED),
                )
                self.tally.update({"began": 1, "dropped out": leaves, "had two tabs": tabs - 1})
                await asyncio.gather(*(self.tab(token, session, last) for _ in range(tabs)))
                assert ((await self.call(connection, "GET", "session"))["end"] is None) == leaves
                self.tally["finished"] += not leaves
            finally:
                connection.cut()

    async def kill_and_restart(self, wanted):
        """Kill the server while people answer, and check that study.sqlite alone has it all."""
        before = len(self.acknowledged)
        while len(self.acknowledged) == before and self.tally["finished"] < wanted:
            await asyncio.sleep(0.1)
        await asyncio.sleep(self.rng.uniform(0, 0.5))
        self.tally["kills while people answered"] += len(self.acknowledged) > before
        acknowledged_before_kill, study = set(self.acknowledged), self.server.study
        self.server.kill()
        self.tally["kills"] += 1
        if (study / "study.sqlite").exists():
            self.tally["kills inside a transaction"] += (study / "study.sqlite-journal").exists()
            (study / "alone").mkdir(exist_ok=True)
            shutil.copy(study / "study.sqlite", study / "alone")
            copy = await asyncio.to_thread(stored, study / "alone")
            self.tally["missing from a copy of the one file"] += len(
                acknowledged_before_kill - {key for key, _ in copy}
            )
        await asyncio.to_thread(self.server.__enter__)

    async def until_full(self, kills, wanted):
        async with asyncio.timeout(LONGEST_S), asyncio.TaskGroup() as group:
            seats = [group.create_task(self.people_one_after_another()) for _ in range(AT_ONCE)]
            for kill in range(kills):
                # Spread over the study, the last one when nine tenths have finished.
                while (
                    not self.acknowledged
                    or self.tally["finished"] < 0.9 * wanted * (kill + 1) / kills
                ):
                    await asyncio.sleep(0.1)
                await self.kill_and_restart(wanted)
            cells = await asyncio.to_thread(study_status, self.server.study)
            while cells["usable"].sum() < wanted or cells["active"].any():
                await asyncio.sleep(2)
                cells = await asyncio.to_thread(study_status, self.server.study)
            for seat in seats:
                seat.cancel()


def stored(study):
    """Return ((participant, trial number), response time) for each stored answer."""
    table = dr.export_trials(study, exclusions=False)
    return list(
        zip(zip(table["participant"], table["trial"], strict=True), table["rt_ms"], strict=True)
    )


def report(run):
    """Print the counts, and return whether no answer was harmed and the cells are even."""
    rows = stored(run.server.study)
    stored_times = dict(rows)
    complete = dr.export_trials(run.server.study).query("excluded == ''")
    cells = complete.groupby("condition")["participant"].nunique().tolist()
    faults = {
        "acknowledged answers lost": len(run.acknowledged - set(stored_times)),
        "answers doubled": len(rows)
        - len(stored_times)
        + sum(len(unique_times) > 1 for unique_times in run.firsts.values()),
        "first answers replaced": sum(
            stored_times.get(key) != unique_times[0] for key, unique_times in run.firsts.items()
        ),
        "rows that nobody sent": sum(rt_ms not in run.sent[key] for key, rt_ms in rows),
    }
    for name, number in [
        *run.tally.items(),
        ("answers acknowledged", len(run.acknowledged)),
        *faults.items(),
    ]:
        print(f"{name:38}{number:7}")
    print(f"{'usable in each cell':38}{cells}")
    began = dr.export_participants(run.server.study).groupby("cell").size().tolist()
    print(f"{'began in each cell':38}{began}")
    even = len(cells) == CELLS and max(cells) - min(cells) <= 1
    return (
        even and not any(faults.values()) and not run.tally["missing from a copy of the one file"]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, default=202)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--postgres", type=int, default=0, metavar="WORKERS")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    recruit = {"participants": options.participants, "lease_minutes": 0.15}
    with (
        temporary_study(TRIALS, postgres=options.postgres, size_px=28, recruit=recruit) as study,
        Server(study, options.postgres or 1) as server,
    ):
        run = Run(server, options.seed)
        asyncio.run(run.until_full(options.kills, options.participants))
        sys.exit(not report(run))
