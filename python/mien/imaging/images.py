"""Turning whatever a user calls an image into 8-bit pixels."""

import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mien._base.extras import import_extra
from mien.errors import ImageError

if TYPE_CHECKING:
    import PIL.Image

type ImageLike = "str | os.PathLike[str] | PIL.Image.Image | NDArray[Any]"
type Pixels = NDArray[np.uint8]

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".gif", ".bmp", ".pgm", ".ppm", ".pnm"}
    | {".heic", ".heif"}
)
MAX_PIXELS = 2**28
_EXIF_ORIENTATION = 0x0112
SIDEWAYS = (5, 6, 7, 8)
# The orientations that show the stored image's last column or row at the left, and those that show it on top.
_REVERSED_ACROSS, _REVERSED_DOWN = (2, 3, 6, 7), (3, 4, 7, 8)
# For each orientation, the member of PIL.Image.Transpose that makes the image upright.
_TRANSPOSES = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_JPEG_REDUCTIONS = (8, 4, 2, 1)
# A smaller JPEG is quick to decode in colour, and then gives exactly the results of its array.
_GREY_ABOVE_PIXELS = 10**6
_BAND_PIXELS = 2**17


class Header(NamedTuple):
    size: tuple[int, int]
    """Width and height, as a viewer shows the image."""
    orientation: int
    """As EXIF numbers it: 1 for an image that is stored as it is shown."""


class Reduced(NamedTuple):
    """An upright image that was decoded at 1 / ``factor`` of its ``size``."""

    pixels: Pixels
    size: tuple[int, int]
    factor: int
    corner: tuple[int, int]
    """Where the top left corner of ``pixels`` lies in the image."""


def as_pixels(image: ImageLike) -> Pixels:
    """Return a ``uint8`` array of shape (H, W), (H, W, 3) or (H, W, 4), upright as a viewer shows it.

    A ``uint8`` array is not copied. ``uint16`` spans 0-65535 and floats span 0-1.
    """
    if isinstance(image, np.ndarray):
        return _from_array(image)
    if isinstance(image, str | os.PathLike):
        with _opened(image) as picture:
            return _from_pillow(picture)
    pillow = sys.modules.get("PIL.Image")
    if pillow and isinstance(image, pillow.Image):
        return _from_pillow(image)
    received = "None" if image is None else type(image).__name__
    raise ImageError(f"expected a path, a Pillow image or a NumPy array, got {received} (no dtype or shape)")


def image_size(image: ImageLike) -> tuple[int, int]:
    """Return the width and height of ``as_pixels(image)``. Of a file, only the header is read."""
    if isinstance(image, str | os.PathLike):
        return read_header(image).size
    height, width = as_pixels(image).shape[:2]
    return width, height


def read_header(path: str | os.PathLike[str]) -> Header:
    with _opened(path) as picture:
        return Header(_upright_size(picture), _orientation(picture))


def read_comment(path: str | os.PathLike[str]) -> str:
    with _opened(path) as picture:
        comment = picture.info.get("comment", "")
        return comment.decode(errors="replace") if isinstance(comment, bytes) else str(comment)


def read_reduced(path: str | os.PathLike[str], most: int, allow_grey: bool) -> Reduced:
    """As `as_pixels`, but a JPEG is decoded up to ``most`` times smaller, and perhaps to its own grey."""
    with _opened(path) as picture:
        width, height = size = _upright_size(picture)
        factor = 1
        if picture.format in ("JPEG", "MPO"):
            factor = next(each for each in _JPEG_REDUCTIONS if each <= min(most, width, height))
            grey = allow_grey and (factor > 1 or width * height > _GREY_ABOVE_PIXELS)
            stored_width, stored_height = picture.size
            drafted = picture.draft("L" if grey else None, (stored_width // factor, stored_height // factor))
            factor = round(stored_width / drafted[1][2]) if drafted else 1
        orientation = _orientation(picture)
        pixels = _from_pillow(picture)
    # The last stored column and row reach past the image, unless the factor divides its size.
    left = width - factor * pixels.shape[1] if orientation in _REVERSED_ACROSS else 0
    top = height - factor * pixels.shape[0] if orientation in _REVERSED_DOWN else 0
    return Reduced(pixels, size, factor, (left, top))


def describe_array(array: NDArray[Any]) -> str:
    return f"dtype {array.dtype} and shape {array.shape}"


def _from_array(array: NDArray[Any]) -> Pixels:
    pixels = array[:, :, 0] if array.ndim == 3 and array.shape[2] == 1 else array
    if not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))) or not pixels.size:
        raise ImageError(
            f"expected a non-empty image of shape (H, W), (H, W, 3) or (H, W, 4), got {describe_array(array)}"
        )
    _check_size(pixels.shape[1], pixels.shape[0])
    if pixels.dtype.char == "B":
        return pixels
    if pixels.dtype.kind == "u" and pixels.itemsize == 2:
        return ((pixels.astype(np.uint32) + 128) // 257).astype(np.uint8)
    if pixels.dtype.kind == "f":
        low, high = pixels.min(), pixels.max()
        if not (low >= 0 and high <= 1):
            raise ImageError(
                f"a float image must lie in 0-1, got values from {low} to {high} with {describe_array(array)}"
            )
        return np.asarray(np.rint(np.multiply(pixels, 255, dtype=np.float32)), np.uint8)
    raise ImageError(f"expected a uint8, uint16 or float image, got {describe_array(array)}")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width}x{height} is over the limit of {MAX_PIXELS:,} pixels")


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[PIL.Image.Image]:
    import PIL.Image

    # Pillow's own limit is lower than ours, and it has no setting per call.
    if PIL.Image.MAX_IMAGE_PIXELS is not None:
        PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    try:
        # Given a name, Pillow maps a grey TIFF into memory, and scrambles it if it is stored sideways.
        with Path(path).open("rb") as file:
            if _is_heif(file.peek(32)[:32]):
                _register_heif()
            with PIL.Image.open(file) as picture:
                _check_size(*picture.size)
                yield picture
    except FileNotFoundError, PermissionError, IsADirectoryError:
        raise
    except PIL.UnidentifiedImageError:
        raise ImageError(f"{path}: not an image in a known format") from None
    except PIL.Image.DecompressionBombError:
        raise ImageError(f"{path}: the image is over the limit of {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Decoders raise errors of many kinds for a damaged file.
        raise ImageError(f"{path}: {str(error).strip() or type(error).__name__}") from error


def _is_heif(start: bytes) -> bool:
    return start[4:8] == b"ftyp" and start[8:12] in _HEIF_BRANDS and b"avif" not in start


@cache
def _register_heif() -> None:
    import_extra("pillow_heif", "heif", "reading HEIC").register_heif_opener()


def _orientation(picture: PIL.Image.Image) -> int:
    # Without this test, Pillow decodes a whole PNG to look for EXIF data behind its pixels.
    if picture.format == "PNG" and "exif" not in picture.info:
        return 1
    try:
        orientation = picture.getexif().get(_EXIF_ORIENTATION, 1)
    except SyntaxError, ValueError, struct.error:  # Viewers show a photo whose EXIF data is damaged.
        return 1
    return int(orientation) if orientation in _TRANSPOSES else 1


def _turn_to_make(picture: PIL.Image.Image) -> int:
    # Pillow's TIFF reader turns the image itself, and reports the upright size.
    return 1 if picture.format == "TIFF" else _orientation(picture)


def _upright_size(picture: PIL.Image.Image) -> tuple[int, int]:
    width, height = picture.size
    return (height, width) if _turn_to_make(picture) in SIDEWAYS else (width, height)


def _from_pillow(picture: PIL.Image.Image) -> Pixels:
    import PIL.Image

    if (orientation := _turn_to_make(picture)) != 1:
        picture = picture.transpose(PIL.Image.Transpose[_TRANSPOSES[orientation]])
    if picture.mode == "I":  # how Pillow opens a 16-bit PGM
        return _from_array(np.asarray(picture).clip(0, 65535).astype(np.uint16))
    if picture.mode in ("1", "LA"):
        picture = picture.convert("L")
    elif picture.mode not in ("L", "RGB", "RGBA", "F") and not picture.mode.startswith("I;16"):
        picture = picture.convert("RGBA" if "transparency" in picture.info else "RGB")
    return _from_array(_copy_pixels(picture))


def _copy_pixels(picture: PIL.Image.Image) -> NDArray[Any]:
    """``np.asarray`` makes two whole copies. By bands, the first stays in the cache."""
    width, height = picture.size
    if width * height <= _BAND_PIXELS:
        return np.asarray(picture)
    rows = max(1, _BAND_PIXELS // width)
    corner = np.asarray(picture.crop((0, 0, 1, 1)))
    pixels = np.empty((height, width, *corner.shape[2:]), corner.dtype)
    for top in range(0, height, rows):
        pixels[top : top + rows] = np.asarray(picture.crop((0, top, width, min(top + rows, height))))
    return pixels
