"""One face through time."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from mien.finding.fitting import Complex
from mien.finding.tracking.appearance import Thumbnail, look_alike, thumbnail
from mien.finding.tracking.places import Place, Sighting
from mien.finding.tracking.shapes import Shape
from mien.finding.tracking.smoothing import PlaceSmoother, ShapeSmoother
from mien.imaging.images import Pixels

_LEAST_CONFIDENCE = 0.5
_VELOCITY_GAIN = 0.6
# A detector's box wobbles more than the points do, so it only pulls at a box that they carry.
_PULL_OF_SIGHTING = 0.3


class Shown(NamedTuple):
    """A face as the tracker reports it."""

    id: int
    sighting: Sighting
    points: Complex
    confidence: float


class Track:
    """Each frame begins with `advance`, and ends with `show` or `miss`."""

    def __init__(self, identity: int, sighting: Sighting) -> None:
        self.id = identity
        self.place, self.score = sighting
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
        """Move the box to where the face is expected."""
        self._last_centre, extent, angle = self.place
        self.place, self.is_followed = Place(self._last_centre + self.velocity, extent, angle), False

    def follow(self, pixels: Pixels, before: Shape, now: Shape) -> None:
        """Take points that were fitted from the last ones, if they are still on the face. They carry the box."""
        if now.confidence < _LEAST_CONFIDENCE or not look_alike(
            self._thumbnail, thumbnail(pixels, *now.pose)
        ):
            return
        change = now.pose.axis / before.pose.axis
        centre = now.pose.centre + (self._last_centre - before.pose.centre) * change
        self.place = Place(centre, self.place.extent * abs(change), self.place.angle + _roll(change))
        self.shape, self.is_followed = now, True

    def confirm(self, pixels: Pixels, sighting: Sighting, shape: Shape | None) -> None:
        """The detector has seen the face, and these are its points."""
        pull = _PULL_OF_SIGHTING if self.is_followed else 1
        (centre, extent, angle), seen = self.place, sighting.place
        self.place = Place(
            centre + pull * (seen.centre - centre),
            extent + pull * (seen.extent - extent),
            angle + pull * math.remainder(seen.angle - angle, 360),
        )
        self.score, self.shape = sighting.score, shape
        if shape:
            self._thumbnail = thumbnail(pixels, *shape.pose)

    def show(self) -> Shown:
        surprise = self.place.centre - self._last_centre - self.velocity
        self.velocity += _VELOCITY_GAIN * surprise / (self.misses + 1)
        self.misses = 0
        sighting = Sighting(self._place_smoother.update(self.place), self.score)
        if not self.shape:
            return Shown(self.id, sighting, np.empty(0, np.complex128), math.nan)
        return Shown(self.id, sighting, self._shape_smoother.update(self.shape), self.shape.confidence)

    def miss(self) -> None:
        self.misses += 1
        self.place = self.place_to_search
        self._forget_shape()


def _roll(axis: complex) -> float:
    return -math.degrees(cmath.phase(axis))
