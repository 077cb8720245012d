"""Whether an object may be mirrored, and which point then becomes which."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien.formats.dataset import Floats
from mien.training.appearance import looks_symmetric
from mien.training.landmarks.objects import Objects

# A shape is symmetric if no point is further than this, in sizes of the shape, from its partner's reflection.
_TOLERANCE = 0.04
# The most that the reflected shape may have to be turned, in radians.
_MOST_LEAN = 0.3
_THUMBNAIL_SIDE, _MOST_THUMBNAILS = 24, 500
_MOST_POINTS = 1000


def mirror_partners(
    objects: Objects, mirror: bool | None, mirror_map: Sequence[int]
) -> NDArray[np.intp] | None:
    """Return each point's partner, or None for no mirroring."""
    mean = objects.mean_shape()
    if len(mirror_map):
        given, points = np.asarray(mirror_map), np.arange(len(mean))
        if (
            given.dtype.kind not in "iu"
            or sorted(given.tolist()) != points.tolist()
            or (given[given] != points).any()
        ):
            raise ValueError(
                f"mirror_map must give the index of the partner of each of the {len(mean)} points, in mutual pairs"
            )
        return given
    if mirror is not None and not mirror:
        return None
    partners = _match_reflection(mean)
    if mirror and partners is None:
        raise ValueError("mirror: the mean shape is not left-right symmetric; give a mirror_map")
    return partners if mirror or (partners is not None and looks_symmetric(_thumbnails(objects))) else None


def _match_reflection(mean: Floats) -> NDArray[np.intp] | None:
    if len(mean) > _MOST_POINTS:
        return None
    points = (mean - mean.mean(axis=0)) @ np.array([1, 1j])
    size = 2 * np.abs(points).max()
    # The axis may lean a little, as the mean pose does.
    partners = _pair_up(points, -points.conj())
    lean = np.angle(_engine.fit_similarity(-points[partners].conj(), points)[0])
    reflected = -points.conj() * np.exp(1j * lean)
    partners = _pair_up(points, reflected)
    fits = np.abs(points - reflected[partners]).max() <= _TOLERANCE * size and abs(lean) < _MOST_LEAN
    # A row of points along the axis says nothing about the object around it.
    return partners if fits and (partners != np.arange(len(mean))).any() else None


def _pair_up(points: NDArray[np.complex128], reflected: NDArray[np.complex128]) -> NDArray[np.intp]:
    """Assign reflections to points, swapping any two while that lowers the squared distances.

    Nearest neighbours would not do: points along an outline can lie half a step off their partners' reflections.
    """
    costs, partners = np.abs(points[:, None] - reflected) ** 2, np.arange(len(points))
    own = np.arange(len(points))
    while True:
        change = costs[:, partners] - costs[own, partners][:, None]
        change += change.T
        best = change.argmin(axis=1)
        swaps = (best[best] == own) & (change[own, best] < -1e-12)
        if not swaps.any():
            return partners
        partners[swaps] = partners[best[swaps]]


def _thumbnails(objects: Objects) -> NDArray[np.uint8]:
    """Each object's pixels on a grid over its points' extent, with missing points taken from the mean."""
    chosen = np.linspace(0, len(objects) - 1, min(len(objects), _MOST_THUMBNAILS)).astype(int)
    shapes = np.where(objects.weights[chosen, :, None] > 0, objects.shapes[chosen], objects.mean_shape())
    grids = []
    for index, shape in zip(chosen, shapes, strict=True):
        crop, square = objects.crops[index], objects.squares[index]
        centre, reach = (shape.max(axis=0) + shape.min(axis=0)) / 2, np.ptp(shape, axis=0).max() / 2
        places = square[:2] + np.linspace(centre - reach, centre + reach, _THUMBNAIL_SIDE) * square[2:]
        x, y = places.round().clip(0, np.array(crop.shape[::-1]) - 1).astype(int).T
        grids.append(crop[np.ix_(y, x)])
    return np.array(grids)
