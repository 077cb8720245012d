"""How face detectors draw their boxes: the arrays that face landmarkers carry for the engine."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mien import _engine


class BoxStyle(NamedTuple):
    """Medians over training faces, against the boxes of 300-W. Shifts are of the centre, in box sizes."""

    shift_x: float
    shift_y: float
    scale_x: float
    scale_y: float
    is_steady: bool = False
    """Whether a fit can start straight from such a box."""


FACE_BOX_STYLES = {
    "300w": BoxStyle(0.0, 0.0, 1.0, 1.0),
    "dlib": BoxStyle(0.02, -0.08, 1.09, 1.09),  # the HOG detector
    "opencv": BoxStyle(0.0, -0.17, 1.21, 1.21),  # frontalface_default
    "wider": BoxStyle(0.0, -0.165, 1.0, 1.31, is_steady=True),  # the bundled detector
}
# WIDER FACE's boxes take in the forehead, so nearly all are over 1.15 times as high as wide, and few of 300-W's
# are over 1.27 times. Between the two, the odds that a box is WIDER's rise steeply.
_LEAST_WIDER_ASPECT, _EVEN_ASPECT, _STEEPNESS = 1.15, 1.27, 7


def face_box_arrays(own_style: str) -> dict[str, Any]:
    """The arrays for a face landmarker that was trained on boxes of ``own_style``."""
    tall_boxes = list(FACE_BOX_STYLES).index("wider"), _LEAST_WIDER_ASPECT, _EVEN_ASPECT, _STEEPNESS
    return {
        "box_style": own_style,
        "box_style_names": " ".join(FACE_BOX_STYLES),
        "box_styles": np.array(list(FACE_BOX_STYLES.values()), np.float64),
        "tall_boxes": np.array(tall_boxes if own_style == "300w" else (), np.float64),
        "tolerates_reduction": True,
    }


def restyle(boxes: NDArray[Any], source: str, target: str) -> NDArray[np.float64]:
    """Redraw one face detector's (N, 4) boxes as another would."""
    return _engine.restyle(boxes, FACE_BOX_STYLES[source], FACE_BOX_STYLES[target])
