"""From a Pillow image in any mode to 8-bit pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from PIL import Image, ImageFile

from mien.imaging.arrays import Pixels, from_array
from mien.imaging.orientation import turn_to_make, turned
lazy from mien.imaging.depth import colour_in_8_bits, grey_in_8_bits

_BAND_PIXELS = 2**17


def from_pillow(picture: Image.Image) -> Pixels:
    picture = upright_in_8_bits(picture)
    if picture.mode == "LA":
        return from_array(_copy_pixels(picture.convert("RGBA")))[:, :, 0].copy()
    return from_array(_copy_pixels(picture))


def upright_in_8_bits(picture: Image.Image) -> Image.Image:
    """Return an image of mode L, LA, RGB or RGBA, with its alpha not yet applied."""
    turn = turn_to_make(picture)
    if picture.mode in ("I", "F") or picture.mode.startswith("I;16"):
        picture = grey_in_8_bits(picture)
    elif picture.format in ("PNG", "TIFF", "PPM") and isinstance(picture, ImageFile.ImageFile):
        picture = colour_in_8_bits(picture)
    mode = "L" if picture.mode in ("1", "L", "LA", "La") else "RGB"
    if picture.has_transparency_data:
        mode += "A"
    return turned(picture if picture.mode == mode else picture.convert(mode), turn)


def _copy_pixels(picture: Image.Image) -> NDArray[Any]:
    """Copy in bands of rows. ``np.asarray`` copies twice, and a band's first copy stays in the cache."""
    width, height = picture.size
    if width * height <= _BAND_PIXELS:
        return np.asarray(picture)
    rows = max(1, _BAND_PIXELS // width)
    corner = np.asarray(picture.crop((0, 0, 1, 1)))
    pixels = np.empty((height, width, *corner.shape[2:]), corner.dtype)
    for top in range(0, height, rows):
        pixels[top : top + rows] = np.asarray(picture.crop((0, top, width, min(top + rows, height))))
    return pixels
