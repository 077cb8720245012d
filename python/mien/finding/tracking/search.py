"""Running the detector on a frame, or on a small part of one."""

import math

from mien.finding.finder import Finder
from mien.finding.tracking.places import Detection, Place
from mien.imaging.images import Pixels

# The search reaches this many sizes of the box beyond it.
_MARGIN = 0.6
# A classic cascade's score counts windows of several sizes, so a narrower range would lower it.
_SIZE_RANGE = 1.5
# Any detector copes with this much roll, and turning the image blurs it.
_UPRIGHT = 12.0


def search(finder: Finder, pixels: Pixels, threads: int, corner: complex = 0) -> list[Detection]:
    """Detect without fitting. ``corner`` is where ``pixels`` begin in the frame."""
    found = finder._replace(landmarker=None).find_in_pixels(pixels, threads)
    rows = zip(found.boxes.tolist(), found.angles.tolist(), found.scores.tolist(), strict=True)
    return [
        Detection(
            Place(corner + complex(x + width / 2, y + height / 2), complex(width, height), angle), score
        )
        for (x, y, width, height), angle, score in rows
    ]


def search_near(finder: Finder, pixels: Pixels, place: Place) -> list[Detection]:
    """Look for objects of about the size and roll of ``place``, within the finder's own limits."""
    if not (detector := finder.detector):
        return []
    width = abs(place.extent) * detector.window[0] / math.hypot(*detector.window)
    min_size = max(width / _SIZE_RANGE, finder.min_size or detector.window[0])
    max_size = min(width * _SIZE_RANGE, finder.max_size or math.inf)
    reach = place.extent / 2 + _MARGIN * place.size * (1 + 1j)
    start, end = place.centre - reach, place.centre + reach
    left, top, right, bottom = (max(0, round(at)) for at in (start.real, start.imag, end.real, end.imag))
    part = pixels[top:bottom, left:right]
    if min_size > max_size or not part.size:
        return []
    angle = place.angle if abs(place.angle) > _UPRIGHT else 0.0
    near = finder._replace(min_size=min_size, max_size=max_size, angles=(angle,))
    return search(near, part, threads=1, corner=complex(left, top))
