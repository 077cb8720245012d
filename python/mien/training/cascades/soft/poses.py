"""Poses and moves as rows of five numbers, which mean what they do in the engine."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien.detection.soft import Floats

# A pose is a centre, the root of the area, a roll in radians, and the log of the aspect less the window's. A move
# has the same columns: a shift along the pose's own axes, a log of a scale, a turn, and a new stretch.
X, Y, SIZE, ROLL, STRETCH = range(_engine.MOVE_OUTPUTS)
CENTRE = slice(X, Y + 1)
QUARTER_TURN = np.pi / 2


def poses_of(boxes: NDArray[Any], rolls: NDArray[Any], window: tuple[int, int]) -> Floats:
    """Return the poses of objects whose upright (N, 4) boxes were drawn around them as they lie, rolled."""
    sides, usual = boxes[:, 2:], np.log(window[0] / window[1])
    # A box shows an object's aspect when that is upright, reversed on its side, and not at all halfway between.
    shown = np.cos(2 * rolls)
    stretches = (np.log(sides[:, 0] / sides[:, 1]) - shown * usual) * shown
    columns = boxes[:, :2] + sides / 2, np.sqrt(sides.prod(axis=1)), rolls, stretches
    return np.column_stack(columns).astype(np.float32)


def wrapped(radians: NDArray[Any]) -> NDArray[Any]:
    """Return the same turns, from -pi to pi."""
    return np.asarray((radians + np.pi) % (2 * np.pi) - np.pi)


def disturbed(poses: Floats, errors: NDArray[Any]) -> Floats:
    """Apply (N, 4) shifts, scales and turns."""
    return _engine.moved(poses, np.column_stack([errors, poses[:, STRETCH]]))


def moves_between(start: Floats, end: Floats) -> Floats:
    shift = (
        (end[:, CENTRE] - start[:, CENTRE]) @ np.array([1, 1j]) * np.exp(1j * start[:, ROLL]) / start[:, SIZE]
    )
    scale, turn = np.log(end[:, SIZE] / start[:, SIZE]), wrapped(end[:, ROLL] - start[:, ROLL])
    return np.column_stack([shift.real, shift.imag, scale, turn, end[:, STRETCH]]).astype(np.float32)
