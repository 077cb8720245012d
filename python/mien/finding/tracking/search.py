"""Running the detector on a small part of a frame."""

import math

from mien.finding.finder import Finder
from mien.finding.tracking.places import Place, Sighting, as_sightings
from mien.imaging.images import Pixels

# Around the box, in its sizes.
_MARGIN = 0.6
# A classic cascade's score counts windows of several sizes, so a narrower range would lower it.
_SIZE_RANGE = 1.5
# Any detector copes with this much roll, and turning the image blurs it.
_UPRIGHT = 12.0


def search_near(finder: Finder, pixels: Pixels, place: Place) -> list[Sighting]:
    """Look for faces of about the size and roll of ``place``, within the finder's own limits."""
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
    return as_sightings(near.detect(part, threads=1), complex(left, top))
