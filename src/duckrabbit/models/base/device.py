"""Where networks run, in which precision, and how much at once."""

import gc
import logging
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, TypeVar

import torch

from duckrabbit.core.errors import UserError

Item = TypeVar("Item")
Made = TypeVar("Made")
CPU = torch.device("cpu")
# Only CUDA's own allocator raises OutOfMemoryError. The others say it in a RuntimeError.
_NO_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory|_ALLOC_FAILED")


def require_device_name(name: str) -> None:
    """Refuse a name that means no device on any machine."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise UserError(f"'{name}' is no device. Write auto, cpu, cuda, cuda:N or mps.")


def choose_device(asked: str | torch.device = "auto") -> torch.device:
    """Return the device of this name. `auto` is CUDA, or else Apple's MPS, or else the CPU."""
    require_device_name(name := str(asked))
    if name == "cpu":
        return CPU
    cards = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        return torch.device("cuda" if cards else "mps" if torch.mps.is_available() else "cpu")
    device, cure = torch.device(name), "Pass --device auto, which takes what there is."
    if device.type == "mps" and not torch.mps.is_available():
        raise UserError(f"There is no mps device here: it needs a Mac with Apple's GPU. {cure}")
    if device.type == "cuda" and not cards:
        built = torch.backends.cuda.is_built()
        why = "PyTorch finds no NVIDIA GPU or driver" if built else "this PyTorch has no CUDA"
        raise UserError(f"There is no {name} device here: {why}. {cure}")
    if device.type == "cuda" and (device.index or 0) >= cards:
        known = ", ".join(f"cuda:{index}" for index in range(cards))
        raise UserError(f"There is no {name} device here. Choose from: {known}.")
    return device


def mixed_precision(device: torch.device, *, on_cpu: bool = True) -> AbstractContextManager[Any]:
    """Compute in bfloat16 where the device does so natively; elsewhere it would be slower.

    float16 is never used, since gradients vanish in it unless they are scaled. Pass
    `on_cpu=False` where a result should not depend on the kind of processor.
    """
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        # torch has no public way to ask, so do without where the private one is gone.
        ask = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)
        native = device.type == "cpu" and on_cpu and ask()
    return torch.autocast(device.type, torch.bfloat16) if native else nullcontext()


@contextmanager
def full_precision() -> Iterator[None]:
    """Compute in true float32, whatever the caller has switched on: no autocast, and no TF32."""
    with ExitStack() as stack:
        for kind in ("cpu", "cuda", "mps"):
            if torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        stack.enter_context(_TRUE_FLOATS)
        yield


class _TrueFloats:
    """The switches belong to the process, so the last thread to leave puts them back."""

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0
        self._before: list[tuple[Any, str, object]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                switches = _precision_switches()
                self._before = [(owner, name, getattr(owner, name)) for owner, name, _ in switches]
                for switch in switches:
                    setattr(*switch)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                for switch in self._before:
                    setattr(*switch)


def _precision_switches() -> list[tuple[Any, str, object]]:
    backends: Any = torch.backends
    if not hasattr(backends, "fp32_precision"):  # Before torch 2.9.
        return [(owner, "allow_tf32", False) for owner in (backends.cuda.matmul, backends.cudnn)]
    cuda = (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn)
    cpu = (backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn)
    return [(owner, "fp32_precision", "ieee") for owner in (*cuda, *cpu)]


_TRUE_FLOATS = _TrueFloats()


def is_out_of_memory(error: BaseException) -> bool:
    """Say whether an error means that a device, or the machine, had no memory left."""
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))


class ShrinkingBatch:
    """A batch `size` that halves when memory runs out, and then stays so."""

    def __init__(self, size: int) -> None:
        self.size = size

    def map(self, work: Callable[[Any], Made], items: Sequence[Item] | Any) -> list[Made]:
        """Return what `work` makes of each batch: a slice of a list, an array or a tensor.

        A batch that did not fit is tried again in halves, so `work` must leave no trace of it.
        """
        made: list[Made] = []
        start = 0
        while start < len(items):
            batch = items[start : start + self.size]
            try:
                made.append(work(batch))
                start += len(batch)
                continue
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            # Out here, since the error's traceback held on to the batch's tensors.
            self._shrink(len(batch))
        return made

    def _shrink(self, failed: int) -> None:
        if failed == 1:
            raise UserError(
                "Memory ran out on a single image. Close other programs that use the device, "
                "give fewer or smaller models, or choose another with --device."
            )
        self.size = (failed + 1) // 2
        gc.collect()
        torch.cuda.empty_cache()
        if torch.mps.is_available():
            torch.mps.empty_cache()
        logging.getLogger("duckrabbit").warning(
            "Note: memory ran out on a batch of %d, so batches now hold %d.", failed, self.size
        )
