"""Reading whatever a user calls an image. Other packages import what they need for that from here."""

import os
from typing import Any, NamedTuple, TypeIs

import numpy as np
from numpy.typing import NDArray
lazy from PIL import Image

from mien.errors import ImageError
from mien.imaging.arrays import Pixels as Pixels
from mien.imaging.arrays import Planes as Planes
from mien.imaging.arrays import describe_array as describe_array
from mien.imaging.arrays import from_array
from mien.imaging.arrays import without_chroma as without_chroma
from mien.imaging.modes import from_pillow
from mien.imaging.opening import IMAGE_SUFFIXES as IMAGE_SUFFIXES
from mien.imaging.opening import Encoded as Encoded
from mien.imaging.opening import opened
from mien.imaging.orientation import REVERSED_ACROSS, REVERSED_DOWN, orientation_of, upright_size
lazy from mien.imaging.jpeg import Jpeg

type ImageLike = Encoded | Image.Image | NDArray[Any]


class Header(NamedTuple):
    size: tuple[int, int]
    """Width and height, as a viewer shows the image."""
    orientation: int
    """As EXIF numbers it: 1 for an image that is stored as it is shown."""


class Reduced(NamedTuple):
    """An upright image that was decoded at 1 / ``factor`` of its ``size``."""

    pixels: Pixels | Planes
    size: tuple[int, int]
    factor: int
    corner: tuple[int, int]
    """Where the top left corner of ``pixels`` lies in the image."""


def is_encoded(value: object) -> TypeIs[Encoded]:
    """Tell an image file, which has yet to be decoded, from anything else."""
    if isinstance(value, np.ndarray):
        return False
    return isinstance(value, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(value, "read")


def is_image(value: object) -> TypeIs[ImageLike]:
    """Tell by its type whether a value can be one image, as opposed to a list of them."""
    return isinstance(value, np.ndarray) or is_encoded(value) or isinstance(value, Image.Image)


def as_pixels(image: ImageLike) -> Pixels:
    """Return a ``uint8`` array of shape (H, W) or (H, W, 3), as a viewer shows it: upright, and on white.

    An opaque ``uint8`` array is not copied. In arrays, ``uint16`` spans 0-65535 and floats span 0-1.
    """
    if isinstance(image, np.ndarray):
        return from_array(image)
    if is_encoded(image):
        with opened(image) as picture:
            return from_pillow(picture)
    if isinstance(image, Image.Image):
        return from_pillow(image)
    received = "None" if image is None else type(image).__name__
    expected = "a path, bytes, a binary file, a Pillow image or a NumPy array"
    raise ImageError(f"expected {expected}, got {received} (no dtype or shape)")


def image_size(image: ImageLike) -> tuple[int, int]:
    """Return the width and height of ``as_pixels(image)``. Of a file, only the header is read."""
    if is_encoded(image):
        return read_header(image).size
    height, width = as_pixels(image).shape[:2]
    return width, height


def read_header(file: Encoded) -> Header:
    with opened(file) as picture:
        orientation = orientation_of(picture)
        return Header(upright_size(picture, orientation), orientation)


def read_comment(file: Encoded) -> str:
    with opened(file) as picture:
        comment = picture.info.get("comment", "")
        return comment.decode(errors="replace") if isinstance(comment, bytes) else str(comment)


def read_reduced(file: Encoded, most: int, allow_grey: bool, with_chroma: bool = False) -> Reduced:
    """As `as_pixels`, but a JPEG is decoded up to ``most`` times smaller, and perhaps to its own grey or planes."""
    with opened(file) as picture:
        if not isinstance(picture, Jpeg):
            pixels = from_pillow(picture)
            return Reduced(pixels, image_size(pixels), 1, (0, 0))
        orientation = orientation_of(picture)
        width, height = size = upright_size(picture, orientation)
        factor = picture.choose_decoding(most, allow_grey, with_chroma)
        decoded = picture.decode()
    # The last stored column and row reach past the image, unless the factor divides its size.
    left = -(-width % factor) if orientation in REVERSED_ACROSS else 0
    top = -(-height % factor) if orientation in REVERSED_DOWN else 0
    return Reduced(decoded, size, factor, (left, top))
