import hashlib
from unittest.mock import Mock

import numpy as np
import pytest

import duckrabbit as dr
from duckrabbit.datasets.sample import sample_digits, typical_digits

PIXELS = np.arange(2 * 784).reshape(2, 784) % 256


@pytest.fixture
def mnist_data(tmp_path, monkeypatch):
    """An empty cache, and a quick stand-in for mlxtend's loader that counts its calls."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    loader = Mock(return_value=(PIXELS.astype(float), np.array([3, 5])))
    monkeypatch.setattr("mlxtend.data.mnist_data", loader)
    return loader


def assert_the_two_digits(sample):
    assert (sample.images.dtype, sample.classes.tolist()) == (np.uint8, [3, 5])
    assert np.array_equal(sample.images, PIXELS.reshape(2, 28, 28))


def test_the_sample_is_that_of_the_first_release_so_that_seeds_give_the_same_sets():
    sample = sample_digits()
    assert hashlib.sha256(sample.images.tobytes()).hexdigest().startswith("2913c6b6527114b7")
    assert np.array_equal(sample.classes, np.arange(10).repeat(500))


def test_the_digits_are_parsed_once(mnist_data):
    for _ in range(2):
        assert_the_two_digits(sample_digits())
    assert mnist_data.call_count == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: b"not an archive",
        lambda content: content[:1000],
        lambda content: content[:1000] + bytes(8) + content[1008:],
    ],
    ids=["empty", "other content", "cut short", "changed pixels"],
)
def test_a_damaged_cache_is_replaced(tmp_path, mnist_data, damage):
    sample_digits()
    (cache,) = (tmp_path / "duckrabbit").iterdir()
    cache.write_bytes(damage(cache.read_bytes()))
    for _ in range(2):
        assert_the_two_digits(sample_digits())
    assert mnist_data.call_count == 2


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path, mnist_data):
    (tmp_path / "duckrabbit").write_text("a file in the place of the folder")
    assert_the_two_digits(sample_digits())


def test_catch_digits_are_unmistakable():
    model = dr.load_model("digits/vgg")
    for label, images in typical_digits(2).items():
        assert np.all(model.probabilities(images)[:, int(label)] > 0.99)
