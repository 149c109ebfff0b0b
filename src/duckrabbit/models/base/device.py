"""Choose the device that networks run on, their number format, and their batch size."""

import gc
import logging
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import torch

from duckrabbit.core.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")
CPU = torch.device("cpu")
# Only CUDA's own allocator raises OutOfMemoryError. The others say it in a RuntimeError.
_NO_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory|_ALLOC_FAILED")
_CPU_INFO = Path("/proc/cpuinfo")


def require_device_name(name: str) -> None:
    """Refuse a misspelt device name, without asking whether this machine has the device."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise UserError(
            f"'{name}' is no device. For `device=`, write auto, cpu, cuda, cuda:N or mps."
        )


def choose_device(asked: str | torch.device = "auto") -> torch.device:
    """Return the device of this name. `auto` is CUDA, or else Apple's MPS, or else the CPU."""
    require_device_name(name := str(asked))
    if name == "cpu":
        return CPU
    n_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        return torch.device("cuda" if n_gpus else "mps" if torch.mps.is_available() else "cpu")
    device, cure = torch.device(name), 'Pass `device="auto"`, which takes what there is.'
    if device.type == "mps" and not torch.mps.is_available():
        raise UserError(f"There is no mps device here: it needs a Mac with Apple's GPU. {cure}")
    if device.type == "cuda" and not n_gpus:
        built = torch.backends.cuda.is_built()
        why = "PyTorch finds no NVIDIA GPU or driver" if built else "this PyTorch has no CUDA"
        raise UserError(f"There is no {name} device here: {why}. {cure}")
    if device.type == "cuda" and (device.index or 0) >= n_gpus:
        known = ", ".join(f"cuda:{index}" for index in range(n_gpus))
        raise UserError(f"There is no {name} device here. Choose from: {known}.")
    return device


def has_native_bfloat16(device: torch.device) -> bool:
    """Say whether a device has bfloat16 instructions that speed up a network and its gradient.

    These are NVIDIA's GPUs from Ampere on, and x86 processors with AVX512-BF16 or AMX. Arm's BF16
    does not count: oneDNN, which runs torch's convolutions, has no fast backward pass for it.
    """
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    onednn: Any = torch.backends.mkldnn
    if device.type != "cpu" or not (onednn.is_available() and onednn.enabled):
        return False
    return not _cpu_features().isdisjoint({"avx512_bf16", "amx_bf16"})


@cache
def _cpu_features() -> set[str]:
    """Return the names of the processor's instruction sets, or none if they cannot be read."""
    if hasattr(torch.cpu, "get_capabilities"):
        return {name for name, present in torch.cpu.get_capabilities().items() if present}
    # Older versions of torch have no public way to ask, but Linux lists them in a file.
    return set(_CPU_INFO.read_text(errors="replace").split()) if _CPU_INFO.is_file() else set()


def mixed_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Compute in bfloat16 if the device has it natively. Elsewhere it would be slower.

    float16 is never used, since gradients vanish in it unless they are scaled.
    """
    native = has_native_bfloat16(device)
    return torch.autocast(device.type, torch.bfloat16) if native else nullcontext()


@contextmanager
def full_precision() -> Iterator[None]:
    """Compute in true float32, whatever the caller has switched on: no autocast, and no TF32."""
    with ExitStack() as stack:
        for kind in ("cpu", "cuda", "mps"):
            if torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        stack.enter_context(_STRICT_FLOAT32)
        yield


class _StrictFloat32:
    """Turns off torch's faster but less exact float32 arithmetic, such as TF32, within a block.

    These switches apply to the whole process. So the first thread to enter sets them, and the
    last one to leave restores them.
    """

    def __init__(self) -> None:
        self._lock, self._n_inside = threading.Lock(), 0
        self._before: list[tuple[Any, str, object]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_inside:
                switches = _precision_switches()
                self._before = [(owner, name, getattr(owner, name)) for owner, name, _ in switches]
                for switch in switches:
                    setattr(*switch)
            self._n_inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_inside -= 1
            if not self._n_inside:
                for switch in self._before:
                    setattr(*switch)


def _precision_switches() -> list[tuple[Any, str, object]]:
    """Return each switch as (its owner, its name, the value that means exact float32)."""
    backends: Any = torch.backends
    if not hasattr(backends, "fp32_precision"):  # Before torch 2.9.
        return [(owner, "allow_tf32", False) for owner in (backends.cuda.matmul, backends.cudnn)]
    cuda = (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn)
    cpu = (backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn)
    return [(owner, "fp32_precision", "ieee") for owner in (*cuda, *cpu)]


_STRICT_FLOAT32 = _StrictFloat32()


def is_out_of_memory(error: BaseException) -> bool:
    """Say whether an error means that a device, or the machine, had no memory left."""
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))


class ShrinkingBatch:
    """Cuts work into batches of `size`, and halves that size for good if memory runs out."""

    def __init__(self, size: int) -> None:
        self.size = size

    def map(self, work: Callable[[Any], Result], items: Sequence[Item] | Any) -> list[Result]:
        """Return `work(batch)` for each slice of `items`, which is a list, an array or a tensor.

        A batch that did not fit is tried again in halves, so `work` must have no side effects.
        """
        results: list[Result] = []
        start = 0
        while start < len(items):
            batch = items[start : start + self.size]
            try:
                results.append(work(batch))
                start += len(batch)
                continue
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            # Outside `except`, because the error's traceback keeps the batch's tensors in memory.
            self._shrink(len(batch))
        return results

    def _shrink(self, failed_size: int) -> None:
        if failed_size == 1:
            raise UserError(
                "Memory ran out on a single image. Close other programs that use the device, "
                "give fewer or smaller models, or choose another with `device=`."
            )
        self.size = (failed_size + 1) // 2
        gc.collect()
        torch.cuda.empty_cache()
        if torch.mps.is_available():
            torch.mps.empty_cache()
        logging.getLogger("duckrabbit").warning(
            "Note: memory ran out on a batch of %d, so batches now hold %d.", failed_size, self.size
        )
