"""Boxes and points drawn over a photo."""

import io
from contextlib import suppress
from functools import cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

from mien.errors import ImageError
from mien.imaging.images import ImageLike, as_pixels

type Colour = tuple[int, int, int]

GREEN: Colour = (0, 230, 118)
AMBER: Colour = (255, 196, 0)
_PREVIEW_SIDE = 800
_LABEL_SIZE = 14
_BLANK: Colour = (64, 64, 64)
# Lines grow with the picture's shorter side, and dots with the extent of their shape.
_SIDE_PER_LINE_WIDTH, _EXTENT_PER_DOT_RADIUS = 400, 150
# On a narrow strip, a long shape's dots must not cover the picture.
_SIDE_PER_LARGEST_DOT = 20


class Found(Protocol):
    """Results with boxes, such as `Detections` and `Faces`. They may also have ``points`` and ``ids``."""

    @property
    def boxes(self) -> NDArray[np.float32]: ...


def draw(
    image: ImageLike,
    boxes: Found | ArrayLike | None = None,
    points: ArrayLike | None = None,
    *,
    box_colour: Colour = GREEN,
    point_colour: Colour = AMBER,
) -> Image.Image:
    """Draw boxes and points on a copy of an image.

    Parameters
    ----------
    image : path, bytes, binary file, Pillow image or array
    boxes : (N, 4) array, Detections or Faces, optional
        x, y, width, height. `Faces` bring their points, and those from a `Tracker` their ids.
    points : (N, P, 2) or (P, 2) array, optional
        x, y. Points and boxes that are NaN are left out.
    box_colour, point_colour : (int, int, int)
        Red, green and blue, from 0 to 255.

    Returns
    -------
    PIL.Image.Image
        Upright, in RGB.

    Examples
    --------
    >>> mien.draw("photo.jpg", mien.find_faces("photo.jpg")).save("marked.jpg")
    >>> mien.draw("photo.jpg", [[10, 20, 30, 40]], box_colour=(255, 0, 0)).getpixel((10, 20))
    (255, 0, 0)
    """
    ids = getattr(boxes, "ids", ())
    points = getattr(boxes, "points", None) if points is None else points
    rows = np.asarray(() if boxes is None else getattr(boxes, "boxes", boxes)).reshape(-1, 4)
    picture = _as_picture(image)
    pen = ImageDraw.Draw(picture)
    line_width = max(1, round(min(picture.size) / _SIDE_PER_LINE_WIDTH))
    # Pillow's coordinates are 32-bit, and its time for a shape grows with the part that is off the picture too.
    reach = 2 * max(picture.size) + line_width
    for x, y, width, height in rows[np.isfinite(rows).all(axis=1)].tolist():
        corners = np.clip((x, y, x + max(width - 1, 0), y + max(height - 1, 0)), -reach, reach)
        pen.rectangle(corners.tolist(), outline=box_colour, width=line_width)
    for shape in () if points is None or not np.size(points) else np.array(points, dtype=np.float64, ndmin=3):
        known = shape[(abs(shape) < reach).all(axis=1)]
        radius = np.ptp(known, axis=0).max() / _EXTENT_PER_DOT_RADIUS if len(known) else 0
        for x, y in known.round():
            pen.circle((x, y), max(1, min(radius, min(picture.size) / _SIDE_PER_LARGEST_DOT)), point_colour)
    for identity, (x, y) in zip(ids, rows[:, :2], strict=False):
        size = _LABEL_SIZE * line_width
        pen.text((max(x, 0), max(y - size - 2 * line_width, 0)), str(identity), box_colour, _font(size))
    return picture


def preview_png(
    image: ImageLike | None, size: tuple[int, int], boxes: NDArray[Any], points: NDArray[Any]
) -> bytes:
    """Return a small picture of results: on their image if that can still be had, else on a blank."""
    scale = min(1, _PREVIEW_SIDE / max(size))
    width, height = (max(1, round(side * scale)) for side in size)
    picture = Image.new("RGB", (width, height), _BLANK)
    if image is not None:
        with suppress(ImageError, OSError):
            picture = _as_picture(image).resize((width, height), reducing_gap=2)
    file = io.BytesIO()
    draw(picture, boxes * scale, (points + 0.5) * scale - 0.5).save(file, "PNG", compress_level=1)
    return file.getvalue()


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _as_picture(image: ImageLike) -> Image.Image:
    return Image.fromarray(np.ascontiguousarray(as_pixels(image))).convert("RGB")
