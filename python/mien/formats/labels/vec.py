"""The .vec files of opencv_createsamples: grey crops of one size, whose area is stored but not their shape."""

import math
import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mien.formats.labels.draft import Draft
from mien.formats.labels.problems import LabelError
from mien.formats.labels.text import read_bytes

# The count is skipped: createsamples writes the number that was asked for, not the number that it made.
_HEADER = struct.Struct("<4xi4x")
_MOST_SAMPLES_COMPARED = 200
_GIVE_WINDOW = "give it as --window WIDTHxHEIGHT or window=(width, height)"
_LEAST_SIDE = 6
_FAR_MORE_ALIKE = 0.8


def read(path: Path, draft: Draft) -> None:
    data = read_bytes(path)
    if len(data) <= _HEADER.size:
        raise LabelError(f"has no samples in its {len(data)} bytes")
    [area] = _HEADER.unpack_from(data)
    body = np.frombuffer(data, np.uint8, offset=_HEADER.size)
    sample_bytes = 1 + 2 * area
    if area < 1 or len(body) % sample_bytes:
        raise LabelError(
            f"is cut short or not a .vec file: {len(body):,} bytes are not whole samples of {area:,} pixels"
        )
    width, height = _shape(area, draft.options.window)
    # A sample has one spare byte, and then a low and a high byte for each pixel.
    samples = body.reshape(-1, sample_bytes)
    if (bad := np.flatnonzero(samples[:, 2::2].any(axis=1))).size:
        raise LabelError(f"sample {bad[0]} has a pixel outside 0-255")
    pixels = np.ascontiguousarray(samples[:, 1::2])
    if draft.options.window is None and (likely := _likely_width(pixels, width)) != width:
        raise LabelError(
            f"does not store the shape of its samples, and they look like {likely}x{area // likely} rather than "
            f"{width}x{height}; {_GIVE_WINDOW}"
        )
    for index, crop in enumerate(pixels.reshape(-1, height, width)):
        draft.add_crop(crop, f"{path}: sample {index}")


def _likely_width(pixels: NDArray[np.uint8], guess: int) -> int:
    """Return ``guess``, unless another width makes each pixel far more like the one below it."""
    flat = pixels[:_MOST_SAMPLES_COMPARED].astype(np.int16)
    area = flat.shape[1]

    def difference(width: int) -> float:
        return float(np.abs(flat[:, width:] - flat[:, :-width]).mean())

    # Neighbours in a row are alike too, but only the true width does better than one pixel more or less.
    widths = [
        width
        for width in range(_LEAST_SIDE, area // _LEAST_SIDE + 1)
        if area % width == 0 and difference(width) < min(difference(width - 1), difference(width + 1))
    ]
    best = min(widths, key=difference, default=guess)
    return best if best != guess and difference(best) < _FAR_MORE_ALIKE * difference(guess) else guess


def _shape(area: int, window: tuple[int, int] | None) -> tuple[int, int]:
    if window is None:
        side = math.isqrt(area)
        if side * side != area:
            raise LabelError(f"does not store the shape of its samples of {area:,} pixels; {_GIVE_WINDOW}")
        return side, side
    if np.shape(window) != (2,) or np.asarray(window).dtype.kind not in "iu" or min(window) < 1:
        raise LabelError(f"window must be a width and a height in whole pixels, got {window!r:.60}")
    width, height = window
    if width * height != area:
        raise LabelError(f"has samples of {area:,} pixels, but {width}x{height} is {width * height:,}")
    return width, height
