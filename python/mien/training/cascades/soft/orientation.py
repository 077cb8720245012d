"""What the labelled points tell of how each object is turned."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# This share of the objects, those that are turned least, count as facing forward.
_FORWARD_SHARE = 0.3


class Orientations(NamedTuple):
    rolls: NDArray[np.float64]
    """From the mean shape, in radians, anticlockwise."""
    facings: NDArray[np.intp]
    """1 for right, -1 for left and 0 for forward. Training only takes them into a checkpoint's digest."""
    are_known: NDArray[np.bool_]


def orientations_of(shapes: NDArray[Any]) -> Orientations:
    """Measure (N, P, 2) shapes. One that lacks a point counts as upright and facing forward."""
    rolls, facings = np.zeros(len(shapes)), np.zeros(len(shapes), np.intp)
    known = np.isfinite(shapes).all(axis=(1, 2)) & (shapes.shape[1] >= 2)
    if known.any():
        points = shapes[known] @ [1, 1j]
        points -= points.mean(axis=1, keepdims=True)
        points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-9
        mean = points.mean(axis=0)
        # The rolls are part of a checkpoint's digest, so any other rounding here would orphan saved checkpoints.
        rolls[known] = -np.angle(points @ mean.conj())
        # When a rounded object turns sideways, points near its middle, such as a nose, shift further than those at
        # its sides. The yaw is therefore each point's shift in x from the mean shape, weighted by how central it is.
        centrality = np.abs(mean.real).mean() - np.abs(mean.real)
        upright = points * np.exp(1j * rolls[known, None])
        yaws = ((upright - mean).real @ centrality).round(6)
        facings[known] = np.sign(yaws) * (np.abs(yaws) > np.quantile(np.abs(yaws), _FORWARD_SHARE))
    return Orientations(rolls, facings, known)
