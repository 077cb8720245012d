"""Boxes as users pass them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mien.imaging.images import describe_array


def as_boxes(boxes: ArrayLike) -> NDArray[np.float64]:
    """Return an (N, 4) array from one box, many or none."""
    array = np.asarray(boxes)
    if (array.shape[1:] != (4,) and array.shape not in ((4,), (0,))) or array.dtype.kind not in "iuf":
        raise ValueError(
            f"expected boxes of shape (N, 4) as x, y, width, height, got {describe_array(array)}"
        )
    return array.astype(np.float64).reshape(-1, 4)


def move_boxes(boxes: NDArray[np.float64], change: ArrayLike) -> NDArray[np.float64]:
    """Shift each centre by ``change[..., :2]`` box sizes, and scale each size by ``change[..., 2:]``."""
    shift, scale = np.split(np.asarray(change), 2, axis=-1)
    corner, size = boxes[:, :2], boxes[:, 2:]
    return np.hstack([corner + size * (shift + (1 - scale) / 2), size * scale])
