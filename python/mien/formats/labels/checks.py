"""The checks of single values that every format shares."""

from pathlib import Path

import numpy as np

from mien.formats.dataset import Doubles, Floats, StoredImage
from mien.formats.labels.problems import LabelError
from mien.imaging.images import Header, image_size, read_header
from mien.imaging.orientation import UPRIGHT

# Beyond this, float32 cannot tell neighbouring pixels apart.
MAX_COORDINATE = 2**24


def checked_header(image: StoredImage) -> Header:
    if isinstance(image, Path) and not image.is_file():
        raise LabelError(f"no such image: {str(image)!r:.300}")
    return read_header(image) if isinstance(image, Path) else Header(image_size(image), UPRIGHT)


def as_numbers(values: object, what: str) -> Doubles:
    try:
        return np.array(values, dtype=np.float64)
    except TypeError, ValueError, OverflowError:
        raise LabelError(f"expected numbers for {what}, got {values!r:.80}") from None


def checked_points(values: object, given_weights: object = None) -> tuple[Floats, Floats]:
    """Return (P, 2) points and their weights. A point is missing if it is NaN or has no weight."""
    points = as_numbers(values, "the points")
    if not points.size:
        points = points.reshape(0, 2)
    if points.ndim != 2 or points.shape[1] != 2:
        raise LabelError(f"expected points of shape (P, 2), got {points.shape}")
    weights = np.ones(len(points)) if given_weights is None else as_numbers(given_weights, "the weights")
    if weights.shape != (len(points),):
        raise LabelError(f"expected a weight for each of {len(points)} points, got shape {weights.shape}")
    weights[np.isnan(points[:, 0]) & np.isnan(points[:, 1])] = 0
    if not (valid := (weights >= 0) & (weights <= 1)).all():
        raise LabelError(f"a weight must lie in 0-1, got {weights[~valid][0]:g}")
    narrow_weights = weights.astype(np.float32)
    missing = narrow_weights == 0
    points[missing] = 0
    if not (valid := np.abs(points) <= MAX_COORDINATE).all():
        x, y = points[~valid.all(axis=1)][0]
        if np.isnan(x) or np.isnan(y):
            raise LabelError(
                f"a point needs both an x and a y, or neither if it is missing; got {x:g}, {y:g}"
            )
        raise LabelError(f"a point must lie within {MAX_COORDINATE:,} pixels of the image, got {x:g}, {y:g}")
    points[missing] = np.nan
    return points.astype(np.float32), narrow_weights


def checked_box(values: object) -> Floats:
    box = as_numbers(values, "the box")
    if box.shape != (4,):
        raise LabelError(f"expected a box of x, y, width and height, got {values!r:.80}")
    if not np.abs(box).max() <= MAX_COORDINATE:
        raise LabelError(
            f"a box needs four finite numbers, of at most {MAX_COORDINATE:,}, got {box.tolist()}"
        )
    narrow = box.astype(np.float32)
    width, height = narrow[2:]
    if width < 0 or height < 0:
        raise LabelError(f"the box is inside out: its width is {width:g} and its height {height:g}")
    return narrow


def checked_score(value: object) -> float:
    score = as_numbers(value, "the score")
    if score.ndim or not abs(score) <= np.finfo(np.float32).max:
        raise LabelError(f"expected a finite score, got {value!r:.60}")
    return float(score)
