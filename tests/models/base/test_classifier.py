"""`Classifier.probabilities` on every form in which a user may hold images."""

import numpy as np
import pytest
import torch
from module_state import module_state
from PIL import ExifTags, Image
from torch import nn

import duckrabbit as dr
from duckrabbit.models.base.classifier import to_pixels
from duckrabbit.stimuli.convert import Framing


@pytest.fixture(scope="module")
def lenet():
    return dr.load_model("digits/lenet")


@pytest.fixture(scope="module")
def colour_model():
    """Every pixel and channel counts, and photographs are cropped as an ImageNet model does."""
    network = nn.Sequential(nn.Flatten(), nn.Linear(3 * 8 * 6, 5)).eval()
    return dr.Classifier(network, "abcde", (3, 8, 6), std=[0.2], framing=Framing(0.8, "bicubic"))


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@pytest.mark.parametrize(
    "convert",
    [
        lambda images: images / 255,
        lambda images: images.astype(np.int64),
        lambda images: images[..., None],
        lambda images: images[:, None] / np.float32(255),
        lambda images: torch.tensor(images),
        lambda images: (torch.tensor(images)[:, None] / 255).requires_grad_(),
        lambda images: list(images),
        lambda images: [image / 255 if n % 3 else image for n, image in enumerate(images)],
        lambda images: tuple(torch.tensor(images)[:, None] / 255),
        lambda images: [Image.fromarray(image) for image in images],
        lambda images: np.stack([images] * 3, 3)[..., ::-1],
    ],
)
def test_digits_score_alike_in_every_form(lenet, two_of_each, convert):
    images = np.concatenate(list(two_of_each.values()))
    probs = lenet.probabilities(convert(images))
    assert probs.argmax(1).tolist() == np.repeat(range(10), 2).tolist()
    assert probs == pytest.approx(lenet.probabilities(images), abs=1e-5)


def test_floats_are_not_rounded_to_grey_levels():
    model = dr.Classifier(nn.Flatten().eval(), "ab", (1, 1, 2), std=[0.001])
    # Both pixels would round to black. Their logits are 1 and 0.
    assert model.probabilities(np.array([[[0.001, 0]]]))[0, 0] == pytest.approx(1 / (1 + np.e**-1))


def test_pil_images_score_as_they_do_after_import(colour_model, tmp_path):
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    (tmp_path / "photos").mkdir()
    Image.fromarray(noise(40, 25, 3)).save(tmp_path / "photos/a.jpg", exif=turned)
    Image.fromarray(noise(12, 30, 4)).save(tmp_path / "photos/b.png")
    Image.fromarray(noise(8, 6, 3)).quantize(8).save(tmp_path / "photos/c.png")
    Image.fromarray(noise(9, 9).astype(np.uint16) * 257).save(tmp_path / "photos/d.png")
    imported = dr.import_images(tmp_path / "photos", tmp_path / "set", models=colour_model)
    photos = [Image.open(tmp_path / "photos" / name) for name in imported.manifest["source"]]
    expected = imported.scores("unnamed").to_numpy()
    assert colour_model.probabilities(photos) == pytest.approx(expected, abs=1e-6)
    assert colour_model.probabilities(photos[0]) == pytest.approx(expected[:1], abs=1e-6)
    assert (photos[0].size, photos[0].getexif()[ExifTags.Base.Orientation]) == ((25, 40), 6)


def test_arrays_of_unlike_sizes_are_each_resized_whole_and_keep_their_order(colour_model):
    images = [noise(8, 6, 3), noise(16, 20, 3), noise(16, 20, 3)[::-1], noise(9, 7), noise(8, 6, 3)]
    expected = [colour_model(to_pixels(image[None])).softmax(1)[0].tolist() for image in images]
    assert colour_model.probabilities(images) == pytest.approx(np.array(expected), abs=1e-6)


def test_transparent_parts_of_an_array_are_black(colour_model):
    images = noise(2, 8, 6, 4)
    on_black = images[..., :3] / 255 * images[..., 3:] / 255
    expected = colour_model.probabilities(on_black)
    assert colour_model.probabilities(images) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "empty", [[], np.empty((0, 28, 28), np.uint8), np.empty((0, 0, 0)), torch.empty(0, 1, 28, 28)]
)
def test_no_images_give_no_rows(lenet, empty):
    assert lenet.probabilities(empty).shape == (0, 10)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (noise(2, 28, 28) / 255 * 2 - 1, "not clear which value is white"),
        (noise(2, 28, 28) * 0.9, "not clear which value is white"),
        ([noise(28, 28).astype(np.uint16)], "not clear which value is white"),
        (np.full((2, 28, 28), np.nan), "NaN"),
        (noise(28, 28), r"`\[image\]`"),
        (noise(28, 28, 3), "could be one"),
        (torch.zeros(3, 28, 28), "could be one"),
        (noise(2, 5, 28, 28), "1, 3 or 4 channels"),
        ([noise(0, 28)], "without pixels"),
        (["cat.png"], "PIL.Image.open"),
        ("cat.png", "PIL.Image.open"),
        ({"3": noise(2, 28, 28)}, "holds a dict"),
    ],
)
def test_doubtful_images_are_refused(lenet, images, message):
    with pytest.raises(dr.UserError, match=message):
        lenet.probabilities(images)


def test_to_pixels_divides_only_grey_levels():
    images = noise(2, 5, 6, 3)
    torch.testing.assert_close(to_pixels(images / 255), to_pixels(images))
    assert to_pixels(images)[1, 2, 3, 4] == np.float32(images[1, 3, 4, 2]) / 255
    with pytest.raises(dr.UserError, match="which value is white"):
        to_pixels(images * 0.9)


@pytest.mark.parametrize(
    "pixels", [torch.tensor(noise(2, 1, 28, 28)), torch.zeros(1, 28, 28), np.zeros((2, 1, 28, 28))]
)
def test_a_direct_call_takes_only_a_batch_of_float_pixels(lenet, pixels):
    with pytest.raises(dr.UserError, match="call its `probabilities`"):
        lenet(pixels)


def test_scoring_refuses_to_update_the_statistics_of_a_network_in_training_mode():
    model = dr.Classifier(nn.Sequential(nn.Flatten(), nn.BatchNorm1d(2)), "ab", (1, 1, 2))
    before = module_state(model)
    with pytest.raises(dr.UserError, match="training mode"):
        model.probabilities(noise(5, 1, 2))
    assert module_state(model) == before


def test_a_colour_network_may_flatten_its_maps_with_view():
    class Viewing(nn.Conv2d):
        def forward(self, pixels):
            return super().forward(pixels).view(len(pixels), -1)

    model, images = dr.Classifier(Viewing(3, 2, 2).eval(), range(8), (3, 3, 3)), noise(2, 3, 3, 3)
    expected = model(torch.tensor(images.transpose(0, 3, 1, 2).copy()) / 255).softmax(1).tolist()
    assert model.probabilities(images) == pytest.approx(np.array(expected), abs=1e-6)
    for other in (noise(2, 5, 5), noise(2, 5, 5, 3), noise(2, 3, 3, 4)):
        assert model.probabilities(other).shape == (2, 8)


@pytest.mark.parametrize(
    "darkened",
    [
        lambda images: (images > 127).astype(np.uint8),
        lambda images: images / 255 / 255,
        lambda images: [Image.fromarray(image.astype(np.int32)) for image in images],
    ],
)
def test_images_that_are_all_but_black_get_a_warning(two_of_each, darkened, caplog):
    model = dr.load_model("digits/logistic")
    model.probabilities(two_of_each["3"])
    assert not caplog.text
    model.probabilities(darkened(two_of_each["3"]))
    assert caplog.text.count("all but black") == 1


def test_nested_lists_and_generators_score_as_their_array_does(two_of_each):
    model, images = dr.load_model("digits/logistic"), two_of_each["3"]
    for same in (images.tolist(), iter(images)):
        assert np.array_equal(model.probabilities(same), model.probabilities(images))
