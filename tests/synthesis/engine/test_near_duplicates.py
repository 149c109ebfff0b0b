import numpy as np
import pytest

from duckrabbit.synthesis.engine.near_duplicates import NearDuplicates


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 40, 40)])
def test_near_copies_are_those_that_whole_numbers_find(shape):
    size = (shape[1], shape[2], 3) if shape[0] == 3 else shape[1:]
    images = (255 * np.random.default_rng(0).integers(2, size=(30, *size))).astype(np.uint8)
    flat = images.reshape(30, -1).astype(int)
    squares = ((flat[:, None] - flat) ** 2).sum(2)
    limit = np.quantile(squares, 0.1, method="lower") + 0.5
    copies = NearDuplicates((limit / flat.shape[1]) ** 0.5 / 255, 30, shape)
    for image in images[:10]:
        copies.add(image)
    # Ten are compared as a batch beforehand, and ten one by one.
    copies.compare(list(images[10:20]))
    held, expected, found = list(range(10)), [], []
    for number in range(10, 30):
        expected.append(bool((squares[number, held] < limit).any()))
        found.append(images[number] in copies)
        if not expected[-1]:
            copies.add(images[number])
            held.append(number)
    assert found == expected
    assert 0 < sum(expected) < 20
    assert expected != (squares[10:, :10] < limit).any(1).tolist()
