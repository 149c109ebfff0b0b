"""A run's attempts in rounds, and each round in shards.

A round is planned from the verdicts on the rounds before it, and its shards are judged in order.
So neither what is tried nor what is accepted depends on who runs a shard, or on when it ends.
"""

import math
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from itertools import count, pairwise
from typing import Any

from duckrabbit.core.parallel.cluster import Scheduler
from duckrabbit.core.parallel.shards import Shards
from duckrabbit.core.provenance import short_hash
from duckrabbit.synthesis.base.cpu import shards_at_once, torch_threads
from duckrabbit.synthesis.base.method import Method, Proposal
from duckrabbit.synthesis.base.quota import Attempt, Quota, next_attempts
from duckrabbit.synthesis.engine.request import Request
from duckrabbit.synthesis.engine.worker import Order, Proposer, restored

Batch = tuple[Sequence[Attempt], Sequence[Proposal], str]
"""Attempts, their proposals, and the kind of device that made them."""
_MOST_IN_ROUND = 50_000


def proposals_for(
    quotas: Sequence[Quota],
    method: Method[Any],
    request: Request,
    inputs: Mapping[str, Any],
    cluster: Scheduler | None,
) -> Generator[Batch, None, None]:
    """Yield the batches that fill the quotas. Book the verdicts on one before taking the next.

    Until the generator is closed, the caller too computes on one thread.
    """
    job = method.job
    if not method.in_shards:
        with torch_threads(job.device, request.threads):
            yield from _in_turn(method, quotas)
        return
    work = Proposer(request if cluster is None else request.for_workers(method), inputs, method)
    at_once = shards_at_once(job.device, job.shape, request.threads)
    with torch_threads(), Shards(work, job.resume, cluster=cluster, threads=at_once) as shards:
        yield from _in_shards(method, quotas, shards)


def cut(attempts: Sequence[Attempt], most: int) -> list[Sequence[Attempt]]:
    """Cut a round into even shards of `most` attempts or fewer, which two cores finish together."""
    if len(attempts) < max(2, most // 8):
        return [attempts]
    shards = min(len(attempts), 2 * math.ceil(len(attempts) / most / 2))
    edges = [len(attempts) * n // shards for n in range(shards + 1)]
    return [attempts[start:end] for start, end in pairwise(edges)]


def _in_turn(method: Method[Any], quotas: Sequence[Quota]) -> Iterator[Batch]:
    job = method.job
    method.prepare({quota.pair[0]: quota.wanted for quota in quotas})
    while attempts := next_attempts(quotas, method.batch_size, job.seed, method.spare_attempts):
        yield attempts, method.propose(attempts), job.device.type


def _in_shards(method: Method[Any], quotas: Sequence[Quota], shards: Shards) -> Iterator[Batch]:
    seed, spare, size = method.job.seed, method.spare_attempts, method.batch_size
    sent: deque[Sequence[Attempt]] = deque()

    def named(round_: int, attempts: Sequence[Attempt]) -> Iterator[tuple[str, list[Order]]]:
        for number, part in enumerate(cut(attempts, size), 1):
            if _wanted(part):
                orders = [Order.of(attempt, method) for attempt in part]
                sent.append(part)
                # Named for its content, so that a stored shard never answers other attempts.
                yield f"shard-{round_:03}-{number:05}-{short_hash(orders)}", orders

    for round_ in count(1):
        if not (attempts := next_attempts(quotas, _MOST_IN_ROUND, seed, spare, size)):
            return
        for result in shards.map(named(round_, attempts)):
            # A shard whose targets closed meanwhile would, at another pace, not have been sent.
            if _wanted(part := sent.popleft()):
                yield part, [restored(**each) for each in result["proposals"]], result["device"]


def _wanted(attempts: Sequence[Attempt]) -> bool:
    return any(attempt.quota.open for attempt in attempts)
