"""dlib's ``shape_predictor``, with its signatures and results, and our face detector in the place of its own.

Use ``from mien.compat import dlib``.
"""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mien._base.files import PathLike
from mien.compat.dlib_geometry import RectangleLike, dpoint, edges, point, points, rectangle, rectangles
from mien.detection.detector import Detector
from mien.imaging.arrays import without_alpha
from mien.imaging.images import as_pixels
from mien.imaging.modes import upright_in_8_bits
from mien.imaging.opening import opened
from mien.landmarks.face_box_styles import restyle
from mien.landmarks.landmarker import Landmarker

__all__ = [
    "dpoint",
    "fhog_object_detector",
    "full_object_detection",
    "get_frontal_face_detector",
    "load_rgb_image",
    "point",
    "points",
    "rectangle",
    "rectangles",
    "shape_predictor",
]

# dlib's window is 80 pixels wide, and also fires on faces of about this width.
_SMALLEST_FACE = 48
# Our scores span this many times the range of dlib's, so thresholds that were tuned for it stay sensible.
_SCORE_UNIT = 5.0


def load_rgb_image(filename: PathLike) -> NDArray[np.uint8]:
    """Read an image file, upright. As in dlib, transparent colours lie on black, and grey ignores its alpha.

    Parameters
    ----------
    filename : path

    Returns
    -------
    (H, W, 3) uint8 array

    Examples
    --------
    >>> load_rgb_image("photo.jpg").shape
    (600, 512, 3)
    """
    with opened(filename) as stored:
        picture = upright_in_8_bits(stored)
        if picture.mode != "RGBA":
            return np.array(picture.convert("RGB"))
        colours, alpha = np.split(np.asarray(picture, np.uint16), [3], axis=2)
    return np.where(alpha == 255, colours, colours * alpha // 256).astype(np.uint8)


class fhog_object_detector:
    """The bundled face detector, with the calls and the boxes of dlib's. It does not use HOG, and finds other faces.

    Call it with a grey or RGB array to get `rectangles`. The other argument is as in `run`.

    Examples
    --------
    >>> len(fhog_object_detector()(load_rgb_image("photo.jpg"), 1))
    1
    """

    def __init__(self) -> None:
        self._detector = Detector.load()

    def __call__(self, image: NDArray[Any], upsample_num_times: int = 0) -> rectangles:
        return self.run(image, upsample_num_times)[0]

    def run(
        self, image: NDArray[Any], upsample_num_times: int = 0, adjust_threshold: float = 0.0
    ) -> tuple[rectangles, list[float], list[int]]:
        """Find faces, with their scores.

        Parameters
        ----------
        image : array
            Grey or RGB.
        upsample_num_times : int
            Each halves the width of the smallest face, from 48 pixels.
        adjust_threshold : float
            Added to the default threshold, on the scale of the scores.

        Returns
        -------
        boxes : rectangles
        scores : list of float
            Margins over the default threshold.
        poses : list of int
            All 0. In dlib they name the filter that fired.

        Examples
        --------
        >>> boxes, scores, poses = get_frontal_face_detector().run(load_rgb_image("photo.jpg"))
        >>> len(boxes), scores[0] > 0, poses
        (1, True, [0])
        """
        if upsample_num_times < 0:
            raise ValueError(f"upsample_num_times must be 0 or more, got {upsample_num_times}")
        detector = self._detector
        min_size = max(_SMALLEST_FACE * 0.5**upsample_num_times, detector.window[0] / 2)
        found = detector.detect(
            without_alpha(image), min_size, min_score=detector.min_score + _SCORE_UNIT * adjust_threshold
        )
        boxes = restyle(found.boxes.astype(np.float64), "wider", "dlib")
        # dlib's boxes are square, whatever the face.
        sides = np.sqrt(boxes[:, 2:].prod(axis=1, keepdims=True)).round()
        corners = (boxes[:, :2] + (boxes[:, 2:] - sides) / 2).round()
        rows = np.hstack([corners, corners + sides - 1]).astype(int).tolist()
        margins = (found.scores - detector.min_score) / _SCORE_UNIT
        return rectangles([rectangle(*row) for row in rows]), margins.tolist(), [0] * len(rows)


def get_frontal_face_detector() -> fhog_object_detector:
    """Return the bundled face detector, which is called as dlib's is.

    Examples
    --------
    >>> (box,) = get_frontal_face_detector()(load_rgb_image("photo.jpg"))
    >>> box.contains(260, 210)
    True
    """
    return fhog_object_detector()


class full_object_detection:
    """A box and its parts, as a `shape_predictor` returns them.

    Parameters
    ----------
    rect : rectangle
    parts : iterable of point

    Examples
    --------
    >>> shape = full_object_detection(rectangle(0, 0, 9, 9), [point(2, 3), point(7, 3)])
    >>> shape.num_parts, shape.part(1), shape.rect.width()
    (2, point(7, 3), 10)
    """

    __slots__ = ("_parts", "rect")

    def __init__(self, rect: RectangleLike, parts: Iterable[Any]) -> None:
        self.rect = rectangle(rect)
        self._parts: list[list[int]] = [[part.x, part.y] for part in parts]

    @classmethod
    def _from_pairs(cls, rect: rectangle, pairs: list[list[int]]) -> Self:
        found = cls.__new__(cls)
        found.rect, found._parts = rect, pairs
        return found

    @property
    def num_parts(self) -> int:
        return len(self._parts)

    def part(self, idx: int) -> point:
        if not 0 <= idx < len(self._parts):
            raise IndexError(f"part {idx} of {len(self._parts)}")
        return point(*self._parts[idx])

    def parts(self) -> points:
        return points([point(x, y) for x, y in self._parts])


class shape_predictor:
    """Places the parts of an object in its box.

    Parameters
    ----------
    filename : path
        A dlib .dat or .dat.bz2 model, or one in a .mien file.

    Examples
    --------
    >>> mien.Landmarker.load().save("points.mien")
    >>> predictor = shape_predictor("points.mien")
    >>> predictor(load_rgb_image("photo.jpg"), rectangle(170, 130, 350, 320)).num_parts
    68
    """

    def __init__(self, filename: PathLike) -> None:
        self._landmarker = Landmarker.load(filename)

    def __call__(self, image: NDArray[Any], box: RectangleLike) -> full_object_detection:
        """Place the parts in ``box``. The image is grey or RGB."""
        if not hasattr(box, "bottom"):
            raise TypeError(f"box must be a rectangle, got {box!r:.100}")
        left, top, right, bottom = edges(box)
        boxes = np.array([[left, top, right - left + 1, bottom - top + 1]], np.float64)
        # dlib rounds from double precision. A float32 point could lie on the other side of a half.
        fitted = self._landmarker._model.fit(as_pixels(without_alpha(image)), boxes, None, None, 1)[0]
        pairs = np.floor(fitted + 0.5).astype(np.int64).tolist()
        return full_object_detection._from_pairs(rectangle(left, top, right, bottom), pairs)

    def save(self, predictor_output_filename: PathLike) -> None:
        self._landmarker.save(predictor_output_filename)
