import io

import numpy as np
import pytest
from PIL import Image

from mien.imaging.images import as_pixels

RGBA = np.random.default_rng(0).integers(256, size=(12, 17, 4), dtype=np.uint8)


def on_white(pixels):
    colours, alpha = pixels[:, :, :-1], pixels[:, :, -1:] / 255
    return (colours * alpha + 255 * (1 - alpha)).squeeze()


def saved(picture, kind, **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "image",
    [
        RGBA,
        np.asfortranarray(RGBA),
        RGBA * np.uint16(257),
        RGBA / 255,
        Image.fromarray(RGBA),
        Image.fromarray(RGBA).convert("RGBa"),
        *(
            saved(Image.fromarray(RGBA), kind, lossless=True)
            for kind in ("PNG", "TIFF", "WEBP", "TGA", "QOI")
        ),
    ],
    ids=lambda image: type(image).__name__,
)
def test_colours_lie_on_white(image):
    np.testing.assert_allclose(as_pixels(image), on_white(RGBA), atol=1.5)


def test_grey_stays_grey():
    picture = Image.fromarray(RGBA[:, :, 2:])
    for image in (picture, picture.convert("La"), saved(picture, "PNG"), saved(picture, "TIFF")):
        np.testing.assert_allclose(as_pixels(image), on_white(RGBA[:, :, 2:]), atol=1.5)


def test_a_palette_with_alphas():
    colours = RGBA[0]
    picture = Image.fromarray(np.arange(len(colours), dtype=np.uint8)[None])
    picture.putpalette(colours[:, :3].tobytes())
    file = saved(picture, "PNG", transparency=colours[:, 3].tobytes())
    np.testing.assert_allclose(as_pixels(file)[0], on_white(RGBA)[0], atol=1)


@pytest.mark.parametrize(
    ("mode", "kind"), [("1", "PNG"), ("L", "PNG"), ("RGB", "PNG"), ("P", "PNG"), ("P", "GIF")]
)
def test_a_colour_key(mode, kind):
    picture = Image.fromarray(np.uint8([[0, 255, 0]])).convert("RGB").convert(mode)
    assert (as_pixels(saved(picture, kind, transparency=picture.getpixel((0, 0)))) == 255).all()
    assert as_pixels(saved(picture, kind, transparency=picture.getpixel((1, 0)))).min() == 0


def test_an_opaque_array_is_not_copied_and_one_pixel_counts():
    rgba = RGBA | np.uint8([0, 0, 0, 255])
    for view in (rgba, rgba[::-1, ::2], np.asfortranarray(rgba)):
        assert np.shares_memory(as_pixels(view), view)
        np.testing.assert_array_equal(as_pixels(view), view[:, :, :3])
    rgba[-1, -1] = 0, 0, 0, 254
    assert as_pixels(rgba)[-1, -1].tolist() == [1, 1, 1]
