"""From a Pillow image in any mode to 8-bit pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from PIL import Image

from mien.imaging.arrays import Pixels, from_array
from mien.imaging.orientation import upright

_BAND_PIXELS = 2**17


def from_pillow(picture: Image.Image) -> Pixels:
    picture = upright(picture)
    if picture.mode == "I":  # This is how Pillow opens a 16-bit PGM.
        return from_array(np.asarray(picture).clip(0, 65535).astype(np.uint16))
    if picture.mode in ("1", "LA"):
        picture = picture.convert("L")
    elif picture.mode not in ("L", "RGB", "RGBA", "F") and not picture.mode.startswith("I;16"):
        picture = picture.convert("RGBA" if "transparency" in picture.info else "RGB")
    return from_array(_copy_pixels(picture))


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
