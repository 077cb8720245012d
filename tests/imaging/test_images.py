import re

import cv2
import numpy as np
import pytest
from PIL import Image

from mien import ImageError
from mien.imaging.images import as_pixels, image_size
from synthetic import texture, written

GREY, RGB = texture(0, 13, 9), texture(1, 13, 9, 3)


def test_bytes_are_not_copied():
    for array in (GREY, RGB[::-1, ::2], GREY[:, :, None]):
        assert np.shares_memory(as_pixels(array), array)


@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
def test_every_16_bit_value_rounds_to_the_nearest_byte(dtype):
    values = np.arange(65536).reshape(256, 256)
    np.testing.assert_array_equal(
        as_pixels(values.astype(dtype)), np.rint(values / 257).astype(np.uint8), strict=True
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_floats_span_zero_to_one(dtype):
    values = np.arange(256, dtype=np.uint8)[None]
    np.testing.assert_array_equal(as_pixels((values / 255).astype(dtype)), values, strict=True)


@pytest.mark.parametrize(
    "array",
    [
        *(np.zeros(shape, np.uint8) for shape in [(), (5,), (0, 4), (4, 4, 2), (3, 8, 8), (1, 4, 4, 3)]),
        *(np.zeros((4, 4), dtype) for dtype in [bool, np.int8, np.int64, complex, object]),
        *(np.full((4, 4), value) for value in [-0.1, 255.0, np.nan]),
    ],
)
def test_a_bad_array_is_described(array):
    with pytest.raises(ImageError, match=re.escape(f"dtype {array.dtype} and shape {array.shape}")):
        as_pixels(array)


@pytest.mark.parametrize(("value", "name"), [(None, "None"), ([[1]], "list")])
def test_other_objects_are_named(value, name):
    with pytest.raises(ImageError, match=f"got {name}"):
        as_pixels(value)


def test_the_pixel_limit():
    with pytest.raises(ImageError, match="20000x15000 is over the limit"):
        as_pixels(np.broadcast_to(np.uint8(0), (15_000, 20_000)))


@pytest.mark.parametrize("suffix", ["png", "pgm", "tif"])
@pytest.mark.parametrize("pixels", [GREY, GREY * np.uint16(257)], ids=["8 bits", "16 bits"])
def test_grey_files(pixels, suffix, tmp_path):
    path = str(tmp_path / f"image.{suffix}")
    cv2.imwrite(path, pixels)
    np.testing.assert_array_equal(as_pixels(path), GREY, strict=True)


@pytest.mark.parametrize(
    ("mode", "through"), [("1", "L"), ("LA", "L"), ("P", "RGB"), ("CMYK", "RGB"), ("RGBA", "RGB")]
)
def test_pillow_modes(mode, through):
    picture = Image.fromarray(RGB).convert(mode)
    np.testing.assert_array_equal(as_pixels(picture), np.asarray(picture.convert(through)), strict=True)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 3), (8, 1)])
def test_exif_orientation(orientation, turns, suffix, tmp_path):
    path, exif = tmp_path / f"image.{suffix}", Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RGB[:, :, 0]).save(path, exif=exif, **({"quality": 100} if suffix == "jpg" else {}))
    upright = np.rot90(RGB[:, :, 0], turns)
    np.testing.assert_allclose(as_pixels(path).astype(int), upright, atol=3)
    assert image_size(path) == upright.shape[::-1]


def test_bad_files_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.png"):
        as_pixels(tmp_path / "absent.png")
    with pytest.raises(ImageError, match=r"text\.png: not an image"):
        as_pixels(written(tmp_path, "hello", "text.png"))
    with pytest.raises(ImageError, match=r"half\.png: .*truncated"):
        as_pixels(written(tmp_path, cv2.imencode(".png", RGB)[1].tobytes()[:200], "half.png"))


@pytest.mark.parametrize("size", [(20_000, 15_000), (60_000, 60_000)])
def test_a_file_over_the_limit_is_refused_by_its_header(size, tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    path = written(tmp_path, "P5 {} {} 255\n".format(*size), "huge.pgm")
    with pytest.raises(ImageError, match=r"huge\.pgm: .* over the limit of 268,435,456 pixels"):
        as_pixels(path)


@pytest.mark.filterwarnings("error")
def test_the_programs_own_limit_holds_and_is_left_alone(tmp_path, monkeypatch):
    path = written(tmp_path, "P5 16384 12288 255\n", "large.pgm")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(ImageError, match=r"large\.pgm: .*limit of 1,000 .*MAX_IMAGE_PIXELS"):
        image_size(path)
    assert Image.MAX_IMAGE_PIXELS == 1000
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 2**28)
    assert image_size(path) == (16384, 12288)


@pytest.mark.parametrize("pixels", [texture(2, 701, 403, 3), texture(3, 701, 403) * np.uint16(257)])
def test_a_picture_of_several_bands_is_copied_whole(pixels):
    np.testing.assert_array_equal(as_pixels(Image.fromarray(pixels)), pixels.astype(np.uint8), strict=True)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_damaged_exif_data_is_ignored(suffix, tmp_path):
    Image.fromarray(RGB).save(tmp_path / f"a.{suffix}", exif=b"Exif\0\0no TIFF header")
    assert as_pixels(tmp_path / f"a.{suffix}").shape == RGB.shape
