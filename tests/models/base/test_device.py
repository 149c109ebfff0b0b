import pytest
import torch

from duckrabbit.core.errors import UserError
from duckrabbit.models.base import device
from duckrabbit.models.base.device import (
    CPU,
    ShrinkingBatch,
    choose_device,
    full_precision,
    has_native_bfloat16,
)


@pytest.fixture
def hardware(monkeypatch):
    def pretend(n_gpus, mps):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: n_gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: n_gpus)
        monkeypatch.setattr(torch.mps, "is_available", lambda: mps)

    return pretend


@pytest.mark.parametrize(
    ("n_gpus", "mps", "asked", "chosen"),
    [
        (0, False, "auto", "cpu"),
        (0, True, "auto", "mps"),
        (2, True, "auto", "cuda"),
        (2, False, "cuda:1", "cuda:1"),
        (2, False, "cpu", "cpu"),
    ],
)
def test_the_choice_of_device(hardware, n_gpus, mps, asked, chosen):
    hardware(n_gpus, mps)
    assert str(choose_device(asked)) == chosen


@pytest.mark.parametrize(
    ("n_gpus", "asked", "message"),
    [
        (0, "cuda", 'no cuda device here.*`device="auto"`'),
        (2, "cuda:2", "Choose from: cuda:0, cuda:1"),
        (0, "mps", "needs a Mac"),
        (1, "gpu", "'gpu' is no device"),
        (1, "cuda:01", "is no device"),
    ],
)
def test_an_absent_device_is_refused(hardware, n_gpus, asked, message):
    hardware(n_gpus, False)
    with pytest.raises(UserError, match=message):
        choose_device(asked)


@pytest.mark.parametrize("source", ["torch", "/proc/cpuinfo"])
@pytest.mark.parametrize(
    ("feature", "native"),
    [("avx512_bf16", True), ("amx_bf16", True), ("avx2", False), ("bf16", False)],
)
def test_native_bfloat16_is_read_from_the_processors_features(
    source, feature, native, monkeypatch, tmp_path
):
    monkeypatch.setattr(device, "_cpu_features", device._cpu_features.__wrapped__)  # No cache.
    if source == "torch":
        features = {"avx512_bf16": False, "amx_bf16": False, feature: True}
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features, raising=False)
    else:
        monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
        monkeypatch.setattr(device, "_CPU_INFO", tmp_path / "cpuinfo")
        assert not has_native_bfloat16(CPU)
        (tmp_path / "cpuinfo").write_text(f"processor\t: 0\nflags\t\t: fpu {feature} sse\n")
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    assert has_native_bfloat16(CPU) == native
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    assert not has_native_bfloat16(CPU)


def test_full_precision_overrides_the_caller_and_then_restores_its_settings():
    ones, conv = torch.ones(2, 2), torch.backends.cudnn.conv
    before = conv.fp32_precision
    with torch.autocast("cpu", torch.bfloat16):
        with full_precision():
            with full_precision():
                assert (ones @ ones).dtype == torch.float32
            assert conv.fp32_precision == torch.backends.cuda.matmul.fp32_precision == "ieee"
        assert (ones @ ones).dtype == torch.bfloat16
    assert conv.fp32_precision == before == "tf32"
    assert torch.backends.cudnn.allow_tf32


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError("CUDA"), RuntimeError("MPS backend out of memory"), MemoryError()],
)
def test_a_batch_shrinks_until_it_fits_and_stays_so(error, caplog):
    tried = []

    def work(batch):
        tried.append(len(batch))
        if len(batch) > 3:
            raise error
        return batch

    batch = ShrinkingBatch(16)
    assert batch.map(work, list(range(10))) == [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9]]
    assert (tried, batch.size) == ([10, 5, 3, 3, 3, 1], 3)
    assert "batches now hold 3" in caplog.text


def test_a_batch_of_one_that_does_not_fit_is_explained_and_other_errors_pass():
    with pytest.raises(UserError, match="single image"):
        ShrinkingBatch(2).map(lambda _: torch.empty(2**58, dtype=torch.uint8), [1, 2])
    with pytest.raises(RuntimeError, match="size"):
        ShrinkingBatch(2).map(lambda _: torch.ones(2) + torch.ones(3), [1, 2])
