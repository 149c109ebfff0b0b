"""Where `Method.propose` runs: on this machine's threads, or on the workers of a cluster.

Each shard's proposals are stored in the run's resume folder, so that no shard is made twice.
"""

import hashlib
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import torch

from duckrabbit.core.errors import UserError
from duckrabbit.core.memory import release_free_memory
from duckrabbit.core.parallel.cluster import Scheduler
from duckrabbit.core.parallel.shards import Shards
from duckrabbit.core.provenance import short_hash
from duckrabbit.models.base.classifier import to_images, to_pixels
from duckrabbit.models.base.device import ShrinkingBatch
from duckrabbit.synthesis.base.cpu import shards_at_once, torch_threads
from duckrabbit.synthesis.base.method import Method
from duckrabbit.synthesis.base.proposal import Proposal, ProposedImage, require_proposals
from duckrabbit.synthesis.base.quota import Attempt
from duckrabbit.synthesis.engine.request import Request

Shard = tuple[Attempt, ...]
_SAME_FILES = "Workers read models and images themselves, and need the same at the same paths."


class Proposer(Protocol):
    """Gets a method's proposals. `devices` names the kinds of device that have made any."""

    devices: set[str]

    def propose_first(self, shards: Sequence[Shard]) -> Sequence[Proposal]:
        """Return the proposals for the first shard. Work on the others may begin meanwhile."""


@contextmanager
def start_proposer(
    method: Method[Any], request: Request, cluster: Scheduler | None
) -> Iterator[Proposer]:
    """Yield the proposer of a run, and stop whatever it is still doing when the block ends.

    Within the block the calling thread, which verifies, also computes on a fixed number of cores.
    """
    job = method.job
    if not method.in_shards:
        with torch_threads(job.device, request.threads):
            yield _InThisThread(method)
        return
    if cluster is None:
        worker = ShardWorker(request, {}, method)
    else:
        worker = ShardWorker(request.for_workers(method), request.fingerprint(method))
    at_once = shards_at_once(job.device, job.shape, request.threads)
    with torch_threads(), Shards(worker, job.resume, cluster=cluster, threads=at_once) as runner:
        yield _InShards(method, runner)


class _InThisThread:
    """Proposes on the calling thread, for a method whose attempts depend on each other."""

    def __init__(self, method: Method[Any]) -> None:
        self._method, self.devices = method, {method.job.device.type}

    def propose_first(self, shards: Sequence[Shard]) -> Sequence[Proposal]:
        return _propose(self._method, shards[0])


class _InShards:
    def __init__(self, method: Method[Any], runner: Shards) -> None:
        self._runner, self.devices = runner, set[str]()
        self._method = method
        self._named_shards: dict[Attempt, tuple[str, tuple[Shard, list[str]]]] = {}

    def propose_first(self, shards: Sequence[Shard]) -> Sequence[Proposal]:
        result = self._runner.first_result(map(self._named, shards))
        self.devices.add(result["device"])
        return [_from_stored(**stored) for stored in result["proposals"]]

    def _named(self, shard: Shard) -> tuple[str, tuple[Shard, list[str]]]:
        """Return the shard's name, and its item: the attempts and their source images' hashes.

        The name is a hash of the item, so a stored result is never used for other attempts.
        """
        if shard[0] not in self._named_shards:
            hashes = [_source_hash(self._method, attempt.source) for attempt in shard]
            content = [(each.targets, each.seed, each.source, each.number) for each in shard]
            self._named_shards[shard[0]] = f"shard-{short_hash([content, hashes])}", (shard, hashes)
        return self._named_shards[shard[0]]


class ShardWorker:
    """Runs one shard. Without a `method` at hand, as on a cluster, it builds one from the request.

    What it builds must match the `fingerprint` of the caller's own.
    """

    def __init__(
        self, request: Request, fingerprint: Mapping[str, Any], method: Method[Any] | None = None
    ) -> None:
        self._request, self._fingerprint, self._method = request, fingerprint, method
        self._lock, self._batch = threading.Lock(), ShrinkingBatch(sys.maxsize)

    def __reduce__(self) -> tuple[Any, ...]:
        return ShardWorker, (self._request, self._fingerprint)

    def __call__(self, item: tuple[Shard, list[str]], _shard_seed: int) -> dict[str, Any]:
        """Return the shard's proposals, as they are stored. Each attempt brings its own seed."""
        with self._lock:
            method = self._method = self._method or self._build_on_worker()
        attempts, hashes = item
        for attempt, expected in zip(attempts, hashes, strict=True):
            if _source_hash(method, attempt.source) != expected:
                raise UserError(f"A worker has another {attempt.source}. {_SAME_FILES}")
        with torch_threads(method.job.device, self._request.threads):
            batches = self._batch.map(lambda batch: _propose(method, batch), attempts)
        proposals = [_to_stored(proposal) for batch in batches for proposal in batch]
        release_free_memory()
        return {"device": method.job.device.type, "proposals": proposals}

    def _build_on_worker(self) -> Method[Any]:
        try:
            method = self._request.build_method()
        except UserError as error:
            raise UserError(f"On a worker of the cluster: {error}") from None
        here = self._request.fingerprint(method)
        if differ := [key for key, value in self._fingerprint.items() if here.get(key) != value]:
            raise UserError(f"A worker's copy differs in: {', '.join(differ)}. {_SAME_FILES}")
        return method


def _propose(method: Method[Any], attempts: Sequence[Attempt]) -> Sequence[Proposal]:
    # The caller may be inside `torch.no_grad`, which a new thread or a worker never is.
    with torch.enable_grad():
        proposals = method.propose(attempts)
    return require_proposals(proposals, len(attempts), method.job.shape, type(method).__name__)


def _source_hash(method: Method[Any], source: str | None) -> str:
    if source is None:
        return ""
    return hashlib.sha256(method.job.sources[source].tobytes()).hexdigest()[:16]


def _to_stored(proposal: Proposal) -> dict[str, Any]:
    """Convert a proposal for storing. Images get 8 bits, as the verifier would round them."""
    return {
        "images": [
            (to_images(image.pixels[None].nan_to_num()), dict(image.columns))
            for image in proposal.images
        ],
        "files": dict(proposal.files),
        "failure": proposal.failure,
        "records": dict(proposal.records),
    }


def _from_stored(images: Sequence[tuple[Any, Mapping[str, object]]], **rest: Any) -> Proposal:
    return Proposal([ProposedImage(to_pixels(each)[0], about) for each, about in images], **rest)
