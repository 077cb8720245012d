"""Upright crops of faces, of one size."""

import cmath
import math
import operator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from mien import _engine
from mien.detection.detector import Detections
from mien.finding.results import Faces
from mien.imaging.images import ImageLike, Pixels, as_pixels

DEFAULT_SIZE = 112
MAX_SIZE = 4096
# Where recognisers of the ArcFace family expect the eyes, the nose's tip and the mouth's corners in 112x112.
_TEMPLATE = np.array(
    [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)]
)
_TEMPLATE_SIZE = 112
# The points of the 68 whose means are those five.
_TEMPLATE_POINTS = (slice(36, 42), slice(42, 48), slice(30, 31), slice(48, 49), slice(54, 55))
# The Lanczos filter reads this many pixels of its output to either side.
_FILTER_REACH = 3


class Square(NamedTuple):
    """Where a crop lies in the image. Positions are x + iy, with pixel edges on integers."""

    corner: complex
    top_edge: complex
    """The vector from the crop's top left corner to its top right one."""


def align_faces(image: ImageLike, faces: Faces | Detections, size: int = DEFAULT_SIZE) -> Pixels:
    """Cut out each face, upright and centred, as a recogniser wants it.

    Parameters
    ----------
    image : path, bytes, binary file, Pillow image or array
    faces : Faces or Detections
        With 68 points, the eyes, nose and mouth are brought to the places that ArcFace uses, as insightface
        brings them. Otherwise the crop is the square around the box, turned by its angle.
    size : int
        The width and height of a crop.

    Returns
    -------
    (N, size, size, 3) uint8 array
        RGB. What lies outside the image is black.

    Examples
    --------
    >>> faces = mien.find_faces("photo.jpg", min_size=80)
    >>> mien.align_faces("photo.jpg", faces).shape
    (1, 112, 112, 3)
    """
    if not 1 <= operator.index(size) <= MAX_SIZE:
        raise ValueError(f"size must be from 1 to {MAX_SIZE}, got {size}")
    if isinstance(faces, Faces) and faces.points.shape[1] == 68:
        squares = [_square_of_points(points, size) for points in faces.points]
    else:
        squares = [_square_of_box(box, angle) for box, angle in zip(faces.boxes, faces.angles, strict=True)]
    pixels = as_pixels(image)
    crops = np.zeros((len(squares), size, size, 3), np.uint8)
    for crop, square in zip(crops, squares, strict=True):
        crop[:] = _cut(pixels, square, size)
    return crops


def _square_of_points(points: NDArray[np.float32], size: int) -> Square:
    """Bring the points nearest to the template, as the crops were made on which recognisers are trained.

    Fitting the template to the points would give another scale, the more so the further a head is turned.
    """
    found = (np.array([points[part].mean(axis=0) for part in _TEMPLATE_POINTS]) + 0.5) @ (1, 1j)
    wanted = (_TEMPLATE / _TEMPLATE_SIZE + 0.5 / size) @ (1, 1j)
    turn, shift = _engine.fit_similarity(found, wanted).tolist()
    return Square(-shift / turn, 1 / turn)


def _square_of_box(box: NDArray[np.float32], angle: float) -> Square:
    x, y, width, height = box.tolist()
    edge = cmath.rect(max(width, height), -math.radians(angle))
    return Square(complex(x + width / 2, y + height / 2) - edge * (1 + 1j) / 2, edge)


def _cut(pixels: Pixels, square: Square, size: int) -> ArrayLike:
    corner, edge = square
    step = edge / size
    shrink = max(abs(step), 1)
    corners = corner + edge * np.array([0, 1, 1j, 1 + 1j])
    left, right = _span(corners.real, _FILTER_REACH * shrink, pixels.shape[1])
    top, bottom = _span(corners.imag, _FILTER_REACH * shrink, pixels.shape[0])
    if left == right or top == bottom:
        return 0
    patch = Image.fromarray(np.ascontiguousarray(pixels[top:bottom, left:right])).convert("RGB")
    # An affine warp does not filter, so a large face is first shrunk to the crop's scale.
    shrunk = patch.resize(
        (math.ceil(patch.width / shrink), math.ceil(patch.height / shrink)), Image.Resampling.LANCZOS
    )
    start = corner - complex(left, top)
    x_row = np.multiply((step.real, -step.imag, start.real), shrunk.width / patch.width)
    y_row = np.multiply((step.imag, step.real, start.imag), shrunk.height / patch.height)
    warp = (*x_row, *y_row)
    return np.asarray(shrunk.transform((size, size), Image.Transform.AFFINE, warp, Image.Resampling.BICUBIC))


def _span(positions: NDArray[np.float64], margin: float, length: int) -> tuple[int, int]:
    low, high = np.clip([positions.min() - margin, positions.max() + margin], 0, length)
    return math.floor(low), math.ceil(high)
