"""Cheap tests of whether a place, or the whole frame, still shows what it did.

A landmarker can settle with confidence on a wall, and the detector costs as much as many fits.
"""

import numpy as np
from numpy.typing import NDArray

from mien.imaging.images import Pixels

type Thumbnail = NDArray[np.float64]

# A thumbnail samples this grid, in sides of its square from the centre.
_STEPS = np.linspace(-0.45, 0.45, 14)
_GRID = (_STEPS + 1j * _STEPS[:, None]).ravel()
_LEAST_CORRELATION = 0.8
# Frames are compared on a grid with this many samples a side. A mean change of more grey levels than noise can
# cause is taken for a cut. If it was only a fast pan, one needless scan is all that is lost.
_SAMPLES_ACROSS = 16
_CHANGE_AT_CUT = 35


def thumbnail(pixels: Pixels, centre: complex, side: complex) -> Thumbnail:
    """Sample a square, whose top edge is the vector ``side``. Brightness and contrast are taken out."""
    plane = _green(pixels)
    places = (centre + side * _GRID).view(np.float64).astype(np.intp)
    np.maximum(places, 0, out=places)
    values = plane[np.minimum(places[1::2], plane.shape[0] - 1), np.minimum(places[::2], plane.shape[1] - 1)]
    centred: Thumbnail = values.astype(np.float64)
    centred -= centred.sum() / len(centred)
    centred /= centred.dot(centred) ** 0.5 or 1
    return centred


def look_alike(first: Thumbnail, second: Thumbnail) -> bool:
    return bool(first.dot(second) > _LEAST_CORRELATION)


class CutWatcher:
    def __init__(self) -> None:
        self._last: NDArray[np.int16] = np.empty(0, np.int16)

    def is_cut(self, pixels: Pixels) -> bool:
        """Whether this frame has little in common with the last one."""
        down, across = (side // _SAMPLES_ACROSS + 1 for side in pixels.shape[:2])
        last, now = self._last, _green(pixels)[down // 2 :: down, across // 2 :: across].astype(np.int16)
        self._last = now
        return last.shape != now.shape or bool(np.abs(now - last).sum() > _CHANGE_AT_CUT * now.size)


def _green(pixels: Pixels) -> Pixels:
    """Green is near enough to grey, and takes no arithmetic."""
    return pixels if pixels.ndim == 2 else pixels[:, :, 1]
