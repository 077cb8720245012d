"""One object through time."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from mien.finding.tracking.appearance import Thumbnail, look_alike, thumbnail
from mien.finding.tracking.places import Detection, Place
from mien.finding.tracking.shapes import Complex, Shape
from mien.finding.tracking.smoothing import PlaceSmoother, ShapeSmoother
from mien.imaging.images import Pixels

# Points with a lower confidence are not followed.
_LEAST_CONFIDENCE = 0.5
# The share of each frame's unexpected motion that is added to the velocity.
_VELOCITY_GAIN = 0.6
# A detector's box wobbles more than the points do, so it moves a box that follows them by only this share.
_PULL_OF_DETECTION = 0.3
# A score this far above the detector's own threshold is hardly ever false.
_CLEAR_MARGIN = 3


class Report(NamedTuple):
    """An object as the tracker reports it."""

    id: int
    detection: Detection
    points: Complex
    confidence: float


class Track:
    """Each frame begins with `advance`, and ends with `report` or `miss`."""

    def __init__(self, detection: Detection) -> None:
        self.id: int | None = None
        """None until the tracker believes in the object."""
        self.sightings = 0
        self.place, self.score = detection
        self.misses = 0
        self.is_followed = False
        """Whether the points of the last frame have led to those of this one."""
        self.velocity = 0j
        self._last_centre = self.place.centre
        self._thumbnail: Thumbnail = np.empty(0)
        self._forget_shape()

    def _forget_shape(self) -> None:
        self.shape: Shape | None = None
        self._place_smoother, self._shape_smoother = PlaceSmoother(), ShapeSmoother()

    @property
    def sure_shape(self) -> Shape | None:
        return self.shape if self.shape and self.shape.confidence >= _LEAST_CONFIDENCE else None

    def is_credible(self, min_score: float) -> bool:
        """A weak detection on which the points are unsure may be a passing false one, until it is seen again."""
        is_weak = (
            self.score < min_score + _CLEAR_MARGIN and self.shape is not None and self.sure_shape is None
        )
        return not is_weak or self.sightings > 1

    @property
    def place_to_search(self) -> Place:
        """Good points know the roll better than the detector: a classic one does not measure it."""
        shape = self.sure_shape
        return self.place._replace(angle=_roll(shape.pose.axis)) if shape else self.place

    def rescale(self, across: float, down: float) -> None:
        """Move to a frame of another size."""
        centre, extent, angle = self.place_to_search
        centre = complex(centre.real * across, centre.imag * down)
        self.place, self.velocity = Place(centre, extent * math.sqrt(across * down), angle), 0j
        self._forget_shape()

    def advance(self) -> None:
        """Move the box to where the object is expected."""
        self._last_centre, extent, angle = self.place
        self.place, self.is_followed = Place(self._last_centre + self.velocity, extent, angle), False

    def follow(self, pixels: Pixels, before: Shape, now: Shape) -> None:
        """Take points that were fitted from the last ones, if they are still on the object. They carry the box."""
        if now.confidence < _LEAST_CONFIDENCE or not look_alike(
            self._thumbnail, thumbnail(pixels, *now.pose)
        ):
            return
        change = now.pose.axis / before.pose.axis
        centre = now.pose.centre + (self._last_centre - before.pose.centre) * change
        self.place = Place(centre, self.place.extent * abs(change), self.place.angle + _roll(change))
        self.shape, self.is_followed = now, True

    def confirm(self, pixels: Pixels, detection: Detection, shape: Shape | None) -> None:
        """The detector has seen the object, and these are its points."""
        pull = _PULL_OF_DETECTION if self.is_followed else 1
        (centre, extent, angle), seen = self.place, detection.place
        self.place = Place(
            centre + pull * (seen.centre - centre),
            extent + pull * (seen.extent - extent),
            angle + pull * math.remainder(seen.angle - angle, 360),
        )
        self.score, self.shape = detection.score, shape
        self.sightings += 1
        if shape:
            self._thumbnail = thumbnail(pixels, *shape.pose)

    def report(self) -> Report:
        assert self.id is not None
        surprise = self.place.centre - self._last_centre - self.velocity
        self.velocity += _VELOCITY_GAIN * surprise / (self.misses + 1)
        self.misses = 0
        detection = Detection(self._place_smoother.update(self.place), self.score)
        if not self.shape:
            return Report(self.id, detection, np.empty(0, np.complex128), math.nan)
        return Report(self.id, detection, self._shape_smoother.update(self.shape), self.shape.confidence)

    def miss(self) -> None:
        self.misses += 1
        self.place = self.place_to_search
        self._forget_shape()


def _roll(axis: complex) -> float:
    return -math.degrees(cmath.phase(axis))
