"""Images of more than 8 bits a sample: finding the range that they use, and scaling it to 8 bits."""

import re
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from mien.imaging.arrays import Pixels
lazy from mien.imaging.png import significant_bits

# Cameras and scanners put up to this many bits in the low end of a 16-bit sample.
_MOST_SENSOR_BITS = 14
# Resampling takes floats a little past their range of 0-1.
_OVERSHOOT = 0.25
# Floats that reach this are taken for counts, such as 0-255.
_LEAST_COUNT = 32
_SIGNED, _WHITE_IS_ZERO = 2, 0
_DEEP_COLOUR = re.compile(r"(RGB[AX]?|LA);16[BLN]")


def grey_in_8_bits(picture: Image.Image) -> Image.Image:
    """Scale an image of mode I, I;16 or F to mode L, or to LA if one of its values is transparent."""
    white, tags = _stated_white(picture), getattr(picture, "tag_v2", {})
    samples = np.asarray(picture)
    is_signed = tags.get(ExifTags.Base.SampleFormat, (None,))[0] == _SIGNED
    if tags and picture.mode == "I":
        # Pillow holds all these files in signed 32-bit integers.
        is_short = tags[ExifTags.Base.BitsPerSample][0] == 16
        samples = samples.astype(np.int16 if is_short else np.int32 if is_signed else np.uint32, copy=False)
    grey = _scaled(samples, *_used_range(samples, white))
    if tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO:
        grey = 255 - grey
    if (key := picture.info.get("transparency")) is not None:
        grey = np.dstack([grey, np.where(samples == key, np.uint8(0), np.uint8(255))])
    return Image.fromarray(grey)


def colour_in_8_bits(picture: ImageFile.ImageFile) -> Image.Image:
    """Scale a file of 16-bit colours that is yet to be decoded. Any other image is returned as it is.

    Pillow keeps only the high byte of each sample. Where that is too little, the file is decoded a second time as
    if its bytes were in the other order, which gives the low ones.
    """
    if not (layout := _deep_colour_layout(picture)):
        return picture
    high, key = _decoded_as(picture, layout), picture.info.get("transparency")
    if key is None and high[:, :, :3].max() >> (_MOST_SENSOR_BITS - 8):
        return Image.fromarray(high)
    if layout == "LA;16B":  # Its four bytes are read as they are: two of grey, and two of alpha.
        low = _decoded_as(picture, "RGBA")[:, :, [1, 1, 1, 3]]
    else:
        is_big_endian = layout.endswith("B") or (layout.endswith("N") and sys.byteorder == "big")
        low = _decoded_as(picture, layout[:-1] + ("L" if is_big_endian else "B"))
    colours, alpha = np.split(high.astype(np.uint16) << 8 | low, [3], axis=2)
    if key is not None:
        alpha = np.where((colours == key).all(axis=2, keepdims=True), 0, 65535)
    black, white = _used_range(colours, _stated_white(picture))
    opaque = white if alpha.max(initial=0) <= white else 65535
    return Image.fromarray(np.dstack([_scaled(colours, black, white), _scaled(alpha, 0, opaque)]))


def _deep_colour_layout(picture: ImageFile.ImageFile) -> str | None:
    """Return Pillow's raw mode for a file of 16-bit colours."""
    if not (picture.tile and picture.fp):
        return None
    arguments = picture.tile[0].args
    if picture.tile[0].codec_name == "ppm" and arguments == ("RGB", 65535):
        return "RGB;16B"
    layout = str(arguments[0] if isinstance(arguments, tuple) else arguments)
    return layout if _DEEP_COLOUR.fullmatch(layout) else None


def _decoded_as(picture: ImageFile.ImageFile, layout: str) -> Pixels:
    assert picture.fp is not None
    twin = Image.open(picture.fp)
    twin.seek(picture.tell())
    for index, tile in enumerate(twin.tile):
        if tile.codec_name == "ppm":
            tile = tile._replace(codec_name="raw", args=None)
        twin.tile[index] = tile._replace(
            args=(layout, *(tile.args[1:] if isinstance(tile.args, tuple) else ()))
        )
    return np.asarray(twin)


def _stated_white(picture: Image.Image) -> int | None:
    """Return the value of white by the file's header, unless that only gives the size of the container."""
    bits, file = None, getattr(picture, "fp", None)
    if isinstance(picture, ImageFile.ImageFile) and picture.format == "PPM" and picture.mode == "I":
        # Pillow scales the samples itself, unless their stated maximum is 65535.
        is_scaled = any(tile.codec_name != "raw" and tile.args[-1] != 65535 for tile in picture.tile)  # type: ignore[index]
        return 65535 if is_scaled else None
    if tags := getattr(picture, "tag_v2", None):
        bits = tags.get(ExifTags.Base.BitsPerSample, (None,))[0]
    elif picture.format == "PNG" and file:
        bits = significant_bits(file)
    return 2**bits - 1 if bits and bits < 16 else None


def _used_range(samples: NDArray[Any], stated_white: int | None) -> tuple[float, float]:
    """Return the values of black and white."""
    is_float = samples.dtype.kind == "f"
    known = samples[np.isfinite(samples)] if is_float else samples
    low, high = float(known.min(initial=0)), float(known.max(initial=0))
    if is_float and low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT:
        return 0, 1
    if is_float and high >= _LEAST_COUNT and low >= -_OVERSHOOT * 255 and high <= (1 + _OVERSHOOT) * 255:
        return 0, 255
    if low < 0 or (is_float and high < _LEAST_COUNT):
        return low, high
    if stated_white:
        # A PNG should have its samples scaled up to 16 bits, but not every writer does that.
        return 0, stated_white if high <= stated_white else 65535
    bits = max(8, int(high).bit_length())
    if _MOST_SENSOR_BITS < bits <= 16:
        return 0, 32767 if samples.dtype == np.int16 else 65535
    # An 8-bit image that was scaled up repeats each byte, and keeps its brightness however dark it is.
    container = 2 ** (16 if bits < 16 else 32) - 1
    is_scaled_up = not is_float and not (samples % (container // 255)).any()
    return 0, container if is_scaled_up else 2**bits - 1


def _scaled(samples: NDArray[Any], black: float, white: float) -> Pixels:
    levels = np.subtract(samples, black, dtype=np.float64 if samples.itemsize > 2 else np.float32)
    levels *= 255 / (white - black)
    return np.asarray(np.nan_to_num(levels, copy=False).clip(0, 255, out=levels).round(out=levels), np.uint8)
