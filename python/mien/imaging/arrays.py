"""From a NumPy array of any depth to opaque 8-bit pixels."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from PIL import Image

from mien.errors import ImageError

type Pixels = NDArray[np.uint8]

MAX_PIXELS = 2**28
# Read as a little-endian word, an RGBA pixel has its alpha in the top byte.
_LEAST_OPAQUE_WORD = 0xFF000000


class Planes(NamedTuple):
    """Y, Cb and Cr as JPEG defines them, with a sample of Cb and of Cr for each 2x2 pixels."""

    luma: Pixels
    blue: Pixels
    red: Pixels


def without_chroma(image: Pixels | Planes) -> Pixels:
    """Return the luma of planes, or an array as it is."""
    return image.luma if isinstance(image, Planes) else image


def from_array(array: NDArray[Any]) -> Pixels:
    """Check an image, and return it as grey or RGB ``uint8``. An opaque array of this type is not copied."""
    pixels = array[:, :, 0] if array.ndim == 3 and array.shape[2] == 1 else array
    if not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))) or not pixels.size:
        raise ImageError(
            f"expected a non-empty image of shape (H, W), (H, W, 3) or (H, W, 4), got {describe_array(array)}"
        )
    check_size(pixels.shape[1], pixels.shape[0])
    if pixels.dtype != np.uint8:
        pixels = _in_8_bits(pixels, describe_array(array))
    return _on_white(pixels) if pixels.shape[2:] == (4,) else pixels


def _in_8_bits(pixels: NDArray[Any], description: str) -> Pixels:
    if pixels.dtype.kind == "u" and pixels.itemsize == 2:
        return ((pixels.astype(np.uint32) + 128) // 257).astype(np.uint8)
    if pixels.dtype.kind == "f":
        low, high = pixels.min(), pixels.max()
        if not (low >= 0 and high <= 1):
            raise ImageError(
                f"a float image must lie in 0-1, got values from {low} to {high} with {description}"
            )
        return np.asarray(np.rint(np.multiply(pixels, 255, dtype=np.float32)), np.uint8)
    raise ImageError(f"expected a uint8, uint16 or float image, got {description}")


def _on_white(rgba: Pixels) -> Pixels:
    # Whole words are searched many times faster than every fourth byte.
    has_words = rgba.strides[2] == 1
    is_opaque = rgba.view("<u4").min() >= _LEAST_OPAQUE_WORD if has_words else rgba[:, :, 3].min() == 255
    if is_opaque:
        return rgba[:, :, :3]
    picture = Image.fromarray(rgba)
    page = Image.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture)
    return np.asarray(page)


def without_alpha[Given](image: Given) -> Given | NDArray[Any]:
    """Return a view of a four-channel array's first three channels, or any other image as it is."""
    return image[:, :, :3] if isinstance(image, np.ndarray) and image.shape[2:] == (4,) else image


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width}x{height} is over the limit of {MAX_PIXELS:,} pixels")


def describe_array(array: NDArray[Any]) -> str:
    return f"dtype {array.dtype} and shape {array.shape}"
