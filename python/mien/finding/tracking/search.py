"""Running the detector on a frame, or on a small part of one."""

import math

import numpy as np

from mien.finding.finder import Finder
from mien.finding.tracking.places import Detection, Place
from mien.imaging.images import Pixels, Planes, without_chroma

# The search reaches this many sizes of the box beyond it.
_MARGIN = 0.6
# A classic cascade's score counts windows of several sizes, so a narrower range would lower it.
_SIZE_RANGE = 1.5
# Any detector copes with this much roll, and turning the image blurs it.
_UPRIGHT = 12.0


def search(finder: Finder, pixels: Pixels | Planes, threads: int, corner: complex = 0) -> list[Detection]:
    """Detect without fitting. ``corner`` is where ``pixels`` begin in the frame."""
    found = finder._replace(landmarker=None).find_in_pixels(pixels, threads)
    rows = zip(found.boxes.tolist(), found.angles.tolist(), found.scores.tolist(), strict=True)
    return [
        Detection(
            Place(corner + complex(x + width / 2, y + height / 2), complex(width, height), angle), score
        )
        for (x, y, width, height), angle, score in rows
    ]


def search_near(finder: Finder, pixels: Pixels | Planes, place: Place) -> list[Detection]:
    """Look for objects of about the size and roll of ``place``, within the finder's own limits."""
    if not (detector := finder.detector):
        return []
    width = abs(place.extent) * detector.window[0] / math.hypot(*detector.window)
    min_size = max(width / _SIZE_RANGE, finder.min_size or detector.window[0])
    max_size = min(width * _SIZE_RANGE, finder.max_size or math.inf)
    reach = place.extent / 2 + _MARGIN * place.size * (1 + 1j)
    start, end = place.centre - reach, place.centre + reach
    left, top, right, bottom = (max(0, round(at)) for at in (start.real, start.imag, end.real, end.imag))
    if isinstance(pixels, Planes):
        left, top = left - left % 2, top - top % 2
    part = _crop(pixels, left, top, right, bottom)
    if min_size > max_size or not without_chroma(part).size:
        return []
    angle = place.angle if abs(place.angle) > _UPRIGHT else 0.0
    near = finder._replace(min_size=min_size, max_size=max_size, angles=(angle,))
    return search(near, part, threads=1, corner=complex(left, top))


def _crop(image: Pixels | Planes, left: int, top: int, right: int, bottom: int) -> Pixels | Planes:
    """For planes, ``left`` and ``top`` are even, so that no sample of chroma is split."""
    if not isinstance(image, Planes):
        return image[top:bottom, left:right]
    half = np.s_[top // 2 : (bottom + 1) // 2, left // 2 : (right + 1) // 2]
    return Planes(image.luma[top:bottom, left:right], image.blue[half], image.red[half])
