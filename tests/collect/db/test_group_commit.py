"""Operations share a transaction, and none succeeds unless it is committed."""

import asyncio

import pytest
import sqlalchemy as sql

from duckrabbit.collect.db.database import open_database
from duckrabbit.collect.db.engine import Access, transaction
from duckrabbit.collect.db.group_commit import GroupCommitter
from duckrabbit.collect.db.schema import ledger
from duckrabbit.collect.errors import RequestError


@pytest.fixture
def engine(tmp_path):
    with open_database(tmp_path / "study.sqlite") as engine:
        yield engine


def writes(key, then=None):
    """Return an operation that stores `key`, and raises the exception `then` if there is one."""

    def work(db):
        db.execute(sql.insert(ledger), {"key": str(key), "value": 0})
        if then:
            raise then
        return key

    return work


def run_together(engine, operations, after=lambda result: result):
    async def one(committer, operation):
        return after(await committer.run(Access.APPEND, operation))

    async def together():
        committer = GroupCommitter(engine)
        results = await asyncio.gather(
            *(one(committer, operation) for operation in operations), return_exceptions=True
        )
        committer.close()
        return results

    return asyncio.run(together())


def stored(engine):
    with transaction(engine, Access.READ) as db:
        return set(db.scalars(sql.select(ledger.c.key)))


def test_operations_share_a_commit_and_none_returns_before_it(engine):
    commits = []
    sql.event.listen(engine, "commit", commits.append)
    assert run_together(engine, [writes(n) for n in range(100)]) == list(range(100))
    assert len(commits) == 1
    assert all(run_together(engine, [writes(n) for n in "abc"], lambda key: key in stored(engine)))


def test_a_failing_operation_is_undone_without_affecting_the_others(engine):
    def refuses(_db):
        raise RequestError(404, "")

    results = run_together(
        engine, [writes("a"), writes("b", then=KeyError()), refuses, writes("c")]
    )
    assert [type(result) for result in results] == [str, KeyError, RequestError, str]
    assert stored(engine) == {"a", "c"}


def test_if_the_commit_fails_no_operation_of_its_group_succeeds(engine):
    def full_disk(_db):
        raise sql.exc.OperationalError("COMMIT", None, OSError("disk full"))

    sql.event.listen(engine, "commit", full_disk, once=True)
    results = run_together(engine, [writes("a"), writes("b")])
    assert [type(result) for result in results] == [sql.exc.OperationalError] * 2
    assert stored(engine) == set()
