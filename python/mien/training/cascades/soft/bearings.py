"""What the labelled points tell of how each object is turned."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# This share of the objects, those that are turned least, count as facing forward.
_FORWARD_SHARE = 0.3


class Bearings(NamedTuple):
    rolls: NDArray[np.float64]
    """From the mean shape, in radians, anticlockwise."""
    facings: NDArray[np.intp]
    """1 for right, -1 for left and 0 for forward."""


def bearings_of(shapes: NDArray[Any]) -> Bearings:
    """For (N, P, 2) shapes. Both are 0 where a point is missing."""
    rolls, facings = np.zeros(len(shapes)), np.zeros(len(shapes), np.intp)
    known = np.isfinite(shapes).all(axis=(1, 2)) & (shapes.shape[1] >= 2)
    if known.any():
        points = shapes[known] @ [1, 1j]
        points -= points.mean(axis=1, keepdims=True)
        points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-9
        mean = points.mean(axis=0)
        rolls[known] = -np.angle(points @ mean.conj())
        # The middle of a rounded object stands out, as a nose does, and so goes ahead of its sides in a turn.
        nearness = np.abs(mean.real).mean() - np.abs(mean.real)
        yaws = ((points * np.exp(1j * rolls[known, None]) - mean).real @ nearness).round(6)
        facings[known] = np.sign(yaws) * (np.abs(yaws) > np.quantile(np.abs(yaws), _FORWARD_SHARE))
    return Bearings(rolls, facings)
