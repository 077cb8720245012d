"""Boxes as users pass them, and the ways in which face detectors draw them."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mien.imaging.images import describe_array

# Against the boxes of 300-W: the shift of the centre, in box units, and the scale, each in x and y.
# They are medians over training faces, for the HOG detector, for frontalface_default, and for the bundled detector,
# which draws WIDER FACE's boxes.
FACE_BOX_STYLES = {
    "300w": (0.0, 0.0, 1.0, 1.0),
    "dlib": (0.02, -0.08, 1.09, 1.09),
    "opencv": (0.0, -0.17, 1.21, 1.21),
    "wider": (0.0, -0.165, 1.0, 1.31),
}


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


def restyle(boxes: NDArray[np.float64], source: str, target: str) -> NDArray[np.float64]:
    """Redraw one face detector's boxes as another would."""
    if source not in FACE_BOX_STYLES:
        raise ValueError(f"box_style must be one of {', '.join(FACE_BOX_STYLES)}, got {source!r}")
    return boxes if source == target else boxes @ _restyling(source, target)


@cache
def _restyling(source: str, target: str) -> NDArray[np.float64]:
    """The move is linear in x, y, width and height, so one matrix does it."""
    have, want = FACE_BOX_STYLES[source], FACE_BOX_STYLES[target]
    shift = [(want[axis] - have[axis]) / have[axis + 2] for axis in (0, 1)]
    return move_boxes(np.eye(4), [*shift, want[2] / have[2], want[3] / have[3]])
