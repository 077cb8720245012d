"""Boxes and points drawn over a photo."""

import io
from contextlib import suppress
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

from mien.detection.detector import Detections
from mien.errors import ImageError
from mien.finding.results import Faces, Origin, TrackedFaces
from mien.imaging.images import ImageLike, as_pixels

Colour = tuple[int, int, int]
GREEN: Colour = (0, 230, 118)
AMBER: Colour = (255, 196, 0)
_PREVIEW_SIDE = 800
_LABEL_SIZE = 14
_BLANK: Colour = (64, 64, 64)


def draw(
    image: ImageLike,
    boxes: Faces | Detections | ArrayLike | None = None,
    points: ArrayLike | None = None,
    *,
    box_colour: Colour = GREEN,
    point_colour: Colour = AMBER,
) -> Image.Image:
    """Return an RGB copy of ``image`` with ``boxes`` (N, 4) and ``points`` (N, P, 2) on it.

    `Faces` or `Detections` may stand for the boxes; `Faces` bring their points, and a tracker's their ids.
    Points that are NaN are left out.
    """
    labels = zip(boxes.ids, boxes.boxes, strict=True) if isinstance(boxes, TrackedFaces) else ()
    if isinstance(boxes, Faces) and points is None:
        points = boxes.points
    if isinstance(boxes, Faces | Detections):
        boxes = boxes.boxes
    picture = _as_picture(image)
    pen = ImageDraw.Draw(picture)
    line_width = max(1, round(min(picture.size) / 400))
    if boxes is not None:
        for x, y, width, height in np.reshape(boxes, (-1, 4)):
            corners = (x, y, x + max(width - 1, 0), y + max(height - 1, 0))
            pen.rectangle(corners, outline=box_colour, width=line_width)
    if points is not None:
        for shape in np.array(points, dtype=np.float64, ndmin=3):
            known = shape[np.isfinite(shape).all(axis=1)]
            radius = max(1.0, np.ptp(known, axis=0).max() / 150) if len(known) else 0
            for x, y in known.round():
                pen.ellipse((x - radius, y - radius, x + radius, y + radius), fill=point_colour)
    for identity, (x, y, _, _) in labels:
        size = _LABEL_SIZE * line_width
        pen.text((max(x, 0), max(y - size - 2 * line_width, 0)), str(identity), box_colour, _font(size))
    return picture


def preview_png(origin: Origin, boxes: NDArray[np.float32], points: NDArray[np.float32]) -> bytes:
    """Return a small picture of results: on their image if that can still be had, else on a blank."""
    scale = min(1, _PREVIEW_SIDE / max(origin.size))
    width, height = (max(1, round(side * scale)) for side in origin.size)
    picture = Image.new("RGB", (width, height), _BLANK)
    if (image := origin.image) is not None:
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
