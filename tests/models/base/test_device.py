import pytest
import torch

from duckrabbit.core.errors import UserError
from duckrabbit.models.base.device import ShrinkingBatch, choose_device, full_precision


@pytest.fixture
def hardware(monkeypatch):
    def pretend(cards, mps):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: cards > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
        monkeypatch.setattr(torch.mps, "is_available", lambda: mps)

    return pretend


@pytest.mark.parametrize(
    ("cards", "mps", "asked", "chosen"),
    [
        (0, False, "auto", "cpu"),
        (0, True, "auto", "mps"),
        (2, True, "auto", "cuda"),
        (2, False, "cuda:1", "cuda:1"),
        (2, False, "cpu", "cpu"),
    ],
)
def test_the_choice_of_device(hardware, cards, mps, asked, chosen):
    hardware(cards, mps)
    assert str(choose_device(asked)) == chosen


@pytest.mark.parametrize(
    ("cards", "asked", "message"),
    [
        (0, "cuda", "no cuda device here.*--device auto"),
        (2, "cuda:2", "Choose from: cuda:0, cuda:1"),
        (0, "mps", "needs a Mac"),
        (1, "gpu", "'gpu' is no device"),
        (1, "cuda:01", "is no device"),
    ],
)
def test_an_absent_device_is_refused(hardware, cards, asked, message):
    hardware(cards, False)
    with pytest.raises(UserError, match=message):
        choose_device(asked)


def test_full_precision_overrides_the_caller_and_then_gives_way():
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
