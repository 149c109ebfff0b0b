"""One shard's work, here or on a cluster's worker: from its attempts to proposals as stored."""

import hashlib
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from duckrabbit.core.errors import UserError
from duckrabbit.models.base.classifier import to_images, to_pixels
from duckrabbit.models.base.device import ShrinkingBatch
from duckrabbit.synthesis.base.cpu import torch_threads
from duckrabbit.synthesis.base.method import Method, Proposal, ProposedImage
from duckrabbit.synthesis.base.quota import Attempt, Quota
from duckrabbit.synthesis.base.targets import Pair
from duckrabbit.synthesis.engine.request import Request

_SAME_FILES = "Workers read models and images themselves, and need the same at the same paths."


class Order(NamedTuple):
    """An attempt as a worker gets it. `pixels` is a hash of its source image, if it has one."""

    pair: Pair
    seed: int
    source: str | None
    number: int
    pixels: str

    @classmethod
    def of(cls, attempt: Attempt, method: Method[Any]) -> "Order":
        pixels = _pixels_hash(method, attempt.source)
        return cls(attempt.quota.pair, attempt.seed, attempt.source, attempt.number, pixels)


class Proposer:
    """Runs shards with the `method` at hand; or, on a worker, with one built from the request."""

    def __init__(
        self, request: Request, inputs: Mapping[str, Any], method: Method[Any] | None = None
    ) -> None:
        self._request, self._inputs, self._method = request, inputs, method
        self._lock, self._batch = threading.Lock(), ShrinkingBatch(sys.maxsize)

    def __reduce__(self) -> tuple[Any, ...]:
        return Proposer, (self._request, self._inputs)

    def __call__(self, orders: Sequence[Order], _seed: int) -> dict[str, Any]:
        """Each attempt has a seed of its own, and so the shard's is not needed."""
        with self._lock:
            method = self._method = self._method or self._build()
        for order in orders:
            if _pixels_hash(method, order.source) != order.pixels:
                raise UserError(f"A worker has another {order.source}. {_SAME_FILES}")
        attempts = [Attempt(Quota(o.pair, 0, 0), o.seed, o.source, o.number) for o in orders]
        with torch_threads(method.job.device, self._request.threads):
            parts = self._batch.map(method.propose, attempts)
        proposals = [_stored(proposal) for part in parts for proposal in part]
        return {"device": method.job.device.type, "proposals": proposals}

    def _build(self) -> Method[Any]:
        try:
            method = self._request.build()
        except UserError as error:
            raise UserError(f"On a worker of the cluster: {error}") from None
        here = self._request.inputs(method)
        if differ := [key for key, value in self._inputs.items() if here.get(key) != value]:
            raise UserError(f"A worker's copy differs in: {', '.join(differ)}. {_SAME_FILES}")
        return method


def _pixels_hash(method: Method[Any], source: str | None) -> str:
    if source is None:
        return ""
    return hashlib.sha256(method.job.sources[source].tobytes()).hexdigest()[:16]


def _stored(proposal: Proposal) -> dict[str, Any]:
    return {
        "pictures": [
            (to_images(picture.pixels[None].nan_to_num()), dict(picture.columns))
            for picture in proposal.images
        ],
        "files": dict(proposal.files),
        "failure": proposal.failure,
        "records": dict(proposal.records),
    }


def restored(pictures: Sequence[tuple[Any, Mapping[str, object]]], **rest: Any) -> Proposal:
    """Return a proposal of a shard's result as the method made it, but rounded to 8 bits."""
    return Proposal(
        [ProposedImage(to_pixels(image)[0], columns) for image, columns in pictures], **rest
    )
