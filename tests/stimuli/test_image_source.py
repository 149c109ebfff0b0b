"""Images in memory give the same pixels as the same images in a folder."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms

from duckrabbit import UserError
from duckrabbit.stimuli.convert import convert_image, convert_pil, file_shape, list_images
from duckrabbit.stimuli.image_source import image_folder, stimulus_folders

RGBA = np.random.default_rng(0).integers(256, size=(12, 6, 8, 4), dtype=np.uint8)
RGB, GREY = RGBA[..., :3], RGBA[..., 0]
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
BGR = SRGB.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def converted(images):
    """Return {name: pixels} as a set would get them, over a background that shows transparency."""
    with image_folder(images) as folder:
        return {
            name: convert_image(
                folder / name, file_shape(folder / name), background="teal"
            ).tolist()
            for name in list_images(folder)
        }


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


def in_mode(mode):
    return Image.fromarray(RGBA[0]).convert("RGB" if mode == "P" else "RGBA").convert(mode)


DEEP = GREY[0].astype(np.uint16) * 251
FILES = {
    **{f"{mode}.png": (in_mode(mode), {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")},
    "clear-index.png": (in_mode("P"), {"transparency": in_mode("P").getpixel((0, 0))}),
    "clear-palette.png": (in_mode("RGBA").quantize(), {}),
    "clear-colour.png": (in_mode("RGB"), {"transparency": in_mode("RGB").getpixel((0, 0))}),
    "clear.gif": (in_mode("P"), {"transparency": in_mode("P").getpixel((0, 0))}),
    "cmyk.jpg": (in_mode("CMYK"), {}),
    "cmyk-turned.jpg": (in_mode("CMYK"), {"exif": turned()}),
    "cmyk.tif": (in_mode("CMYK"), {"compression": "tiff_lzw"}),
    "16-bit.png": (Image.fromarray(DEEP), {"transparency": int(DEEP[0, 0])}),
    "big-endian.tif": (Image.fromarray(DEEP.astype(">u2")), {}),
    "32-bit.tif": (Image.fromarray(DEEP.astype(np.int32)), {}),
    "float.tif": (Image.fromarray(GREY[0] / np.float32(300)), {}),
    "float-turned.tif": (Image.fromarray(GREY[0] / np.float32(300)), {"exif": turned()}),
    **{f"turned.{kind}": (in_mode("RGB"), {"exif": turned()}) for kind in ("jpg", "tif", "webp")},
    **{f"profile.{kind}": (in_mode("RGB"), {"icc_profile": BGR}) for kind in ("png", "jpg", "tif")},
}


@pytest.mark.parametrize("name", FILES)
def test_an_opened_file_gives_the_pixels_of_that_file(tmp_path, name):
    image, options = FILES[name]
    image.save(tmp_path / name, **options)
    with (tmp_path / name).open("rb") as file, Image.open(file) as opened:
        assert converted({name: opened}) == (expected := converted(tmp_path))
        direct = convert_pil(opened, file_shape(tmp_path / name), background="teal")
        assert direct.tolist() == expected[name]


@pytest.mark.parametrize("mode", ["HSV", "YCbCr", "RGBX", "RGBa", "PA"])
def test_a_mode_that_files_lack_keeps_its_colours(mode):
    image = in_mode(mode)
    usual = image.convert("RGBA" if mode in ("RGBa", "PA") else "RGB")
    assert converted([image]) == converted([usual])


def test_the_users_image_is_not_changed():
    image = in_mode("RGB")
    image.info["exif"] = turned().tobytes()
    assert np.shape(converted(image)["0.png"]) == (8, 6, 3)
    assert convert_pil(image, (1, 8, 6)).shape == (8, 6)
    assert (image.size, image.getexif()[0x0112]) == ((8, 6), 6)


@pytest.mark.parametrize("pixels", [GREY, RGB, RGBA], ids=["grey", "RGB", "RGBA"])
def test_every_container_gives_the_images_in_order(tmp_path, pixels):
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(tmp_path / f"{number:02}.png")
    tensor = torch.tensor(pixels / 255).reshape(12, 6, 8, -1).permute(0, 3, 1, 2).requires_grad_()
    objects = np.fromiter(pixels, object)
    expected = converted(tmp_path)
    for given in (
        pixels,
        tensor,
        list(tensor),
        tuple(pixels),
        map(Image.fromarray, pixels),
        objects,
    ):
        assert converted(given) == expected


def test_a_dict_gives_labels_or_names():
    found = converted(
        {
            torch.tensor(3): GREY[:2],
            np.float64(5): iter(RGB[:1]),
            "duck": RGB[1],
            "birds/owl.JPG": torch.tensor(RGB[2]).permute(2, 0, 1),
        }
    )
    expected = {"3/0.png": GREY[0], "3/1.png": GREY[1], "5/0.png": RGB[0], "duck.png": RGB[1]}
    assert found == {k: v.tolist() for k, v in (expected | {"birds/owl.JPG": RGB[2]}).items()}


def test_the_cures_for_a_doubtful_tensor_work():
    tensor = torch.tensor(GREY[:3])
    with pytest.raises(UserError, match=r"`\[image\]` for one, or `list\(images\)`"):
        converted(tensor)
    with pytest.raises(UserError, match=r"'a' in `images=`.*name in \.png.*`list\(images\)`"):
        converted({"a": tensor})
    one, several = [GREY[:3].transpose(1, 2, 0).tolist()], GREY[:3].tolist()
    assert [*converted([tensor]).values()] == [*converted({"a.png": tensor}).values()] == one
    assert [*converted(list(tensor)).values()] == several
    assert [*converted({"a": list(tensor)}).values()] == several


@pytest.mark.parametrize(
    "name",
    [
        "",
        "..",
        "../up",
        "/root",
        ".hidden",
        "__MACOSX",
        "a\\b",
        "C:a",
        "a?",
        "\0",
        "\ud800",
        "é" * 200,
    ],
    ids=ascii,
)
def test_an_unsafe_name_is_refused_and_nothing_is_left(tmp_path, monkeypatch, name):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for images in ({name: GREY[0]}, {name: GREY[:2]}):
        with pytest.raises(UserError, match="Rename it"):
            converted(images)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([], "holds no images"),
        (GREY[:0], "holds no images"),
        ({"a": []}, "holds no images"),
        (None, "NoneType, which is not a batch"),
        ({"a": "folder"}, "'a' in `images=` is of type str"),
        (["a.png"], "give their folder"),
        ([(GREY[0], 3)], "Image 0 of `images=` is of type tuple"),
        ([GREY[0], GREY[0, :0]], "Image 1 of `images=` has no pixels"),
        ([GREY[0], GREY[0] - 0.5], "Image 1 of `images=` holds float64 values"),
        ({3: GREY[:2], "3": GREY[:2]}, "share the name '3/0.png'"),
        ({"a": GREY[0], "a.png/b": GREY[0]}, "share the name"),
    ],
)
def test_what_is_no_image_is_named(images, message):
    with pytest.raises(UserError, match=message):
        converted(images)


def test_an_image_whose_file_was_closed_is_named(tmp_path):
    in_mode("L").save(tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        pass
    with pytest.raises(UserError, match=r"Image 0 of `images=`.*image\.load\(\)"):
        converted([image])


def test_a_message_never_names_the_temporary_folder():
    with pytest.raises(UserError, match=r"^The image bright\.png has values outside 0 to 1"):
        converted({"bright": Image.fromarray(GREY[0].astype(np.float32))})
    with (
        pytest.raises(UserError, match=r"^`photos=` has one class"),
        image_folder(GREY, "photos") as folder,
    ):
        raise UserError(f"{folder} has one class.")
    assert not folder.exists()


@pytest.mark.parametrize(
    "spelt", [str, Path, lambda name: [name], lambda name: {name}, lambda name: iter([Path(name)])]
)
def test_a_folder_of_stimuli_may_be_named_in_any_way(spelt):
    with stimulus_folders(spelt("digits")) as folders:
        assert folders == [Path("digits")]
