"""The points of tracked objects, as x + iy, and the poses that they give."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien.detection.detector import Detections
from mien.finding.finder import Finder
from mien.imaging.images import Pixels
from mien.landmarks.landmarker import Landmarker

type Complex = NDArray[np.complex128]


class Pose(NamedTuple):
    """The similarity that lays the mean shape over some points."""

    centre: complex
    axis: complex
    """Its length is the size of the landmarker's own box, and its angle the roll, clockwise."""


class Template:
    """A landmarker's mean shape, in its own box for one object. ``box_size`` is width + i height."""

    def __init__(self, landmarker: Landmarker, box_size: complex) -> None:
        self.box_size = box_size
        shape = landmarker.mean_shape @ np.array([box_size.real, 1j * box_size.imag])
        self._centred = shape - shape.mean()
        self._side = math.sqrt(box_size.real * box_size.imag)

    def pose_of(self, points: Complex) -> Pose:
        turn, centre = _engine.fit_similarity(self._centred, points).tolist()
        # Points that have all fallen on one spot have no extent to take a size from.
        return Pose(centre, (turn or 1) * self._side)


class Shape(NamedTuple):
    points: Complex
    confidence: float
    pose: Pose
    template: Template

    @classmethod
    def of(cls, points: Complex, confidence: float, template: Template) -> Self:
        return cls(points, confidence, template.pose_of(points), template)


def fit_detections(finder: Finder, pixels: Pixels, found: Detections, threads: int) -> list[Shape]:
    """Give detections the points that `find_faces` would. The finder must have a landmarker."""
    landmarker, detector = finder.landmarker, finder.detector._container if finder.detector else None
    assert landmarker
    points, confidences, box_sizes = _engine.fit_detections(
        detector, landmarker._model, pixels, found.boxes, found.angles, finder.box_style, threads
    )
    templates = [Template(landmarker, size) for size in box_sizes.tolist()]
    return list(map(Shape.of, points, confidences.tolist(), templates, strict=True))


def follow_shapes(
    landmarker: Landmarker, pixels: Pixels, shapes: Sequence[Shape], shifts: Sequence[complex], threads: int
) -> list[Shape]:
    """Find the shapes of the last frame in this one, where each is expected to have moved by its shift."""
    expected = np.array([shape.points + shift for shape, shift in zip(shapes, shifts, strict=True)])
    templates = [shape.template for shape in shapes]
    box_sizes = np.array([template.box_size for template in templates])
    points, confidences = _engine.follow(landmarker._model, pixels, expected, box_sizes, threads)
    return list(map(Shape.of, points, confidences.tolist(), templates, strict=True))
