import numpy as np
import pytest
import torch

from duckrabbit import UserError
from duckrabbit.stimuli.arrays import batch_as_array, image_as_array, to_grey_levels

# Two colour images, 8 high and 16 wide, in which every grey level occurs.
COLOUR = np.random.default_rng(0).permutation(768).astype(np.uint8).reshape(2, 8, 16, 3)
GREY = COLOUR[..., 0]


def grey_levels(batch):
    return to_grey_levels(batch_as_array(batch, "`images=`"))


@pytest.mark.parametrize("container", [np.asarray, torch.tensor])
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (GREY, GREY),
        (GREY[:, None], GREY),
        (GREY[..., None], GREY),
        (COLOUR, COLOUR),
        (COLOUR.transpose(0, 3, 1, 2), COLOUR),
    ],
    ids=["nhw", "n1hw", "nhw1", "nhwc", "nchw"],
)
def test_every_layout_gives_the_same_pixels(container, given, expected):
    assert np.array_equal(grey_levels(container(given)), expected)
    assert np.array_equal(image_as_array(container(given[0]), "`images=`"), expected[0])


@pytest.mark.parametrize(
    "given",
    [
        *((COLOUR / 255).astype(dtype) for dtype in ("f2", "f4", "f8", ">f4")),
        *(COLOUR.astype(dtype) for dtype in ("i2", "i4", "i8", "u4", "f4")),
        torch.tensor(COLOUR / 255, requires_grad=True),
        torch.tensor(COLOUR / 255, dtype=torch.float16),
        torch.tensor(COLOUR, dtype=torch.bfloat16, requires_grad=True),
    ],
    ids=lambda given: str(given.dtype),
)
def test_every_type_gives_the_same_pixels(given):
    assert np.array_equal(grey_levels(given), COLOUR)


def test_floats_keep_their_precision_and_booleans_are_black_and_white():
    values = np.full((1, 5, 5), 0.001)
    values[0, 0, :2] = -1e-6, 1 + 1e-6
    assert batch_as_array(values, "x")[0, 0, :3].tolist() == [0, 1, np.float32(0.001)]
    assert values[0, 0, 0] == -1e-6
    assert np.array_equal(grey_levels(GREY > 99), np.where(GREY > 99, 255, 0))
    assert grey_levels(torch.full((1, 5, 5), 0.25, dtype=torch.bfloat16)).max() == 64


def test_where_both_layouts_fit_each_library_keeps_its_own():
    values = COLOUR[:, :3, :5]
    assert np.array_equal(grey_levels(values), values)
    assert np.array_equal(grey_levels(torch.tensor(values)), values.transpose(0, 2, 3, 1))


@pytest.mark.parametrize(
    ("given", "message", "cure"),
    [
        (COLOUR * 0.999, "images / 255", lambda images: images / 255),
        (COLOUR.astype("u2") * 257, "images / 65535", lambda images: images / 65535),
        (COLOUR.astype(">u2"), "uint16 values from 0 to 255", lambda images: images / 255),
        (COLOUR // 16 * 1.0, "from 0 to 15.*Divide", lambda images: images / 15),
        ((COLOUR > 99).astype(int), "from 0 to 1,.*Divide", lambda images: images / 1),
        (COLOUR / 127.5 - 1, "normalised", lambda images: (images + 1) / 2),
        (COLOUR / 240 - 0.03, r"clip\(0, 1\)", lambda images: images.clip(0, 1)),
        (COLOUR * np.nan, "NaN", np.nan_to_num),
        (COLOUR * 1j, "complex128", np.abs),
    ],
)
def test_doubtful_values_are_refused_with_a_cure_that_works(given, message, cure):
    with pytest.raises(UserError, match=f"`images=` holds .*{message}"):
        grey_levels(given)
    cured = grey_levels(cure(given))
    assert cured.shape == COLOUR.shape
    assert cured.max() in (0, 255)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (GREY[0], r"\[image\]"),
        (COLOUR[0], "could be one image"),
        (GREY[0, :, :, None], "could be one image"),
        (torch.zeros(3, 8, 8), "could be one image"),
        (COLOUR[..., :2], "neither the first axis nor the last"),
        (COLOUR[None], r"shape \(1, 2, 8, 16, 3\)"),
    ],
)
def test_a_doubtful_layout_is_refused(given, message):
    with pytest.raises(UserError, match=message):
        grey_levels(given)
