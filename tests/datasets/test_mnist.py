import gzip

import pytest

import duckrabbit as dr
from duckrabbit.datasets.mnist import read_mnist


def test_the_test_part_is_the_published_one(mnist):
    test = read_mnist(mnist, "test")
    assert test.images.shape == (10_000, 28, 28)
    assert test.classes[:5].tolist() == [7, 2, 1, 0, 4]


@pytest.mark.parametrize(
    "content", [b"", b"<html>", gzip.compress(bytes(99), mtime=0)[:-5], bytes(99)]
)
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(dr.UserError, match=r"t10k-images.*not a whole"):
        read_mnist(tmp_path, "test")
