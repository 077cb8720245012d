"""Where objects are, and which of two sets of them belong together."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien.detection.detector import Detections

# How far an object may be from where it was expected: the shift in sizes, plus the logarithm of the growth.
_REACH = 1.2


class Place(NamedTuple):
    """A box and its roll, as x + iy. They are plain numbers, because NumPy is slower than Python on so few."""

    centre: complex
    extent: complex
    """Width and height."""
    angle: float

    @property
    def box(self) -> tuple[float, float, float, float]:
        corner = self.centre - self.extent / 2
        return corner.real, corner.imag, self.extent.real, self.extent.imag

    @property
    def size(self) -> float:
        """The side of a square with the same diagonal, which a roll does not change."""
        return abs(self.extent) / math.sqrt(2)


class Detection(NamedTuple):
    """One of the detector's results."""

    place: Place
    score: float


def as_arrays(detections: Sequence[Detection]) -> Detections:
    return Detections(
        np.array([each.place.box for each in detections], np.float32).reshape(-1, 4),
        np.array([each.score for each in detections], np.float32),
        np.array([each.place.angle for each in detections], np.float32),
    )


def pair_up(expected: Sequence[Place], seen: Sequence[Place]) -> dict[int, int]:
    """Map indices of ``expected`` to those of ``seen``, the nearest first, each at most once."""
    (centres, sizes), (seen_centres, seen_sizes) = _centres_and_sizes(expected), _centres_and_sizes(seen)
    distances = np.abs(centres[:, None] - seen_centres) / sizes[:, None]
    distances += np.abs(np.log(seen_sizes / sizes[:, None]))
    rows, columns = np.nonzero(distances < _REACH)
    order = np.argsort(distances[rows, columns], kind="stable")
    pairs: dict[int, int] = {}
    taken = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return pairs


def duplicates(places: Sequence[Place]) -> list[int]:
    """Return the indices of the places that are on the same object as an earlier one."""
    if len(places) < 2:
        return []
    boxes = np.array([place.box for place in places])
    # The detector's own boxes are never nested, because it keeps only the better of two such.
    same = _engine.are_nested(boxes, boxes)
    return [int(index) for index in np.flatnonzero(np.tril(same, -1).any(axis=1))]


def _centres_and_sizes(places: Sequence[Place]) -> tuple[NDArray[np.complex128], NDArray[np.float64]]:
    return np.array([place.centre for place in places]), np.array([place.size for place in places])
