"""The points of one tracked face, and the pose that they give."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mien.finding.fitting import Complex, mean_shapes
from mien.landmarks.landmarker import Landmarker


class Pose(NamedTuple):
    """The similarity that lays the mean shape over some points."""

    centre: complex
    axis: complex
    """Its length is the size of the landmarker's own box, and its angle the roll, clockwise."""


class Template:
    """A landmarker's mean shape, in a box of the proportions of ``own_size``."""

    def __init__(self, landmarker: Landmarker, own_size: NDArray[np.float64]) -> None:
        self.own_size = own_size
        self._size = float(np.sqrt(own_size.prod()))
        shape = mean_shapes(landmarker, own_size[None] / self._size)[0]
        centred = shape - shape.mean()
        spread = np.vdot(centred, centred).real or 1
        self._to_pose = np.array([np.ones_like(shape) / len(shape), centred.conj() / spread])

    def pose_of(self, points: Complex) -> Pose:
        centre, axis = self._to_pose.dot(points).tolist()
        # A model with one point has no extent to take a size from.
        return Pose(centre, axis or self._size)


class Shape(NamedTuple):
    points: Complex
    confidence: float
    pose: Pose
    template: Template

    @classmethod
    def of(cls, points: Complex, confidence: float, template: Template) -> Shape:
        return cls(points, confidence, template.pose_of(points), template)
