"""Filters that hold a still object steady, and let a moving one through at once."""

import math
from typing import Any

import numpy as np

from mien.finding.tracking.places import Place
from mien.finding.tracking.shapes import Complex, Shape

# The share of a change that passes the filter while nothing moves.
_GAIN_AT_REST = 0.04
# The weights of the newest frame in the running means of the gap and of the points' noise.
_DRIFT_GAIN, _NOISE_GAIN = 0.5, 0.1
# A gap of this many tolerances in a single frame counts as motion.
_JUMP = 2.0
# The tolerances of a shape's parts, in units of the points' noise.
_CENTRE_MOTION, _AXIS_MOTION, _POINT_MOTION = 1.0, 2.5, 2.5
# The points' noise, in sizes of the object. Its cap bounds the lag, however poor the fits are.
_LEAST_NOISE, _FIRST_NOISE, _MOST_NOISE = 1e-4, 0.006, 0.015
# The tolerance of a box, in its sizes, and of its roll, in degrees.
_BOX_MOTION, _ROLL_MOTION = 0.025, 3.0


class Smoother:
    """A low-pass filter that opens as its output falls behind, for a number or for each one of an array.

    As in the one-euro filter (Casiez et al. 2012), the gap is itself averaged: noise cancels in it, and motion
    adds up. So the output trails by less than ``tolerance`` at any speed.
    """

    def __init__(self) -> None:
        self._count = 0
        self._value: Any = 0
        self._drift: Any = 0

    def update(self, value: Any, tolerance: float) -> Any:
        gap = value - self._value if self._count else 0
        self._count += 1
        self._drift += _DRIFT_GAIN * (gap - self._drift)
        # On a sudden reversal the drift cancels too, so a wide gap opens the filter by itself.
        motion = (abs(self._drift) / tolerance) ** 4 + (abs(gap) / (_JUMP * tolerance)) ** 4
        # The first values are simply averaged, or else the noise of the very first would linger.
        least_gain = max(1 / self._count, _GAIN_AT_REST)
        self._value = value - gap * ((1 - least_gain) / (1 + motion))
        return self._value


class PlaceSmoother:
    def __init__(self) -> None:
        self._centre, self._extent, self._angle = Smoother(), Smoother(), Smoother()

    def update(self, place: Place) -> Place:
        tolerance = _BOX_MOTION * place.size
        return Place(
            self._centre.update(place.centre, tolerance),
            self._extent.update(place.extent, tolerance),
            math.remainder(self._angle.update(place.angle, _ROLL_MOTION), 360),
        )


class ShapeSmoother:
    """Smooths the pose apart from what is left, so that a moving object still has a steady outline."""

    def __init__(self) -> None:
        self._centre, self._axis, self._outline = Smoother(), Smoother(), Smoother()
        self._last_outline: Complex | None = None
        self._noise = _FIRST_NOISE

    def update(self, shape: Shape) -> Complex:
        centre, axis = shape.pose
        outline = (shape.points - centre) / axis
        if self._last_outline is not None:
            # Most points keep their place in an object, so their mean change between frames is noise.
            change = float(np.abs(outline - self._last_outline).sum()) / len(outline)
            self._noise += _NOISE_GAIN * (min(max(change, _LEAST_NOISE), _MOST_NOISE) - self._noise)
        self._last_outline = outline
        tolerance = self._noise * abs(axis)
        centre = self._centre.update(centre, _CENTRE_MOTION * tolerance)
        axis = self._axis.update(axis, _AXIS_MOTION * tolerance)
        smooth: Complex = centre + axis * self._outline.update(outline, _POINT_MOTION * self._noise)
        return smooth
