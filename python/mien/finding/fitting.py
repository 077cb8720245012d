"""Placing a landmarker's points on a detector's results, and judging each fit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mien._base.workers import thread_count
from mien.detection.detector import Detections
from mien.imaging.images import Pixels
from mien.landmarks.boxes import FACE_BOX_STYLES, restyle
from mien.landmarks.landmarker import Landmarker

Complex = NDArray[np.complex128]

# A landmarker copes with this much roll by itself, and does so better than from a detector's estimate.
_OWN_ROLL = 8.0
# Two fits that lie this far apart, in box sizes, are as likely to be bad as good.
_EVEN_GAP, _STEEPNESS = 0.03, 3.0


class Fits(NamedTuple):
    points: NDArray[np.float32]
    """(N, P, 2)."""
    confidences: NDArray[np.float32]
    """(N,): from 0 to 1."""


def fit_detections(
    landmarker: Landmarker, pixels: Pixels, found: Detections, box_style: str | None, threads: int | None
) -> Fits:
    """``box_style`` says whose boxes these are, or is None to take them as they are."""
    if not len(found):
        return Fits(np.empty((0, landmarker.point_count, 2), np.float32), np.empty(0, np.float32))
    boxes = found.boxes.astype(np.float64)
    is_restyled = box_style == "wider" and landmarker._box_style is not None
    if is_restyled or np.abs(found.angles).max() > _OWN_ROLL:
        centres, sizes = _upright(boxes, found.angles, box_style, landmarker._box_style)
        roll = found.angles - found.angles.clip(-_OWN_ROLL, _OWN_ROLL) * (np.abs(found.angles) < 45)
        points = _fit_from(landmarker, pixels, centres, sizes, _turns(roll), threads)
    else:
        sizes = (
            restyle(boxes, box_style, landmarker._box_style) if box_style and landmarker._box_style else boxes
        )[:, 2:]
        points = as_complex(
            landmarker.fit(pixels, boxes, threads, box_style=box_style or landmarker._box_style)
        )
    again, confidences = refit(landmarker, pixels, points, sizes, threads)
    # From other boxes the points stay those of `Landmarker.fit`, which for an imported model are its source's.
    return Fits(as_pairs((points + again) / 2 if is_restyled else points), confidences)


def refit(
    landmarker: Landmarker, pixels: Pixels, points: Complex, sizes: NDArray[Any], threads: int | None
) -> tuple[Complex, NDArray[np.float32]]:
    """Fit again, from the mean shape laid over ``points``. Return the new points, and a confidence in both.

    Where the image shows what the model knows, the two fits agree. Elsewhere each goes its own way.
    ``sizes`` are roughly those of the landmarker's own boxes, of which only the shape matters.
    """
    shapes = mean_shapes(landmarker, sizes)
    middles = shapes.mean(axis=1, keepdims=True)
    centred = shapes - middles
    # A model with one point has no extent to take a size from.
    similarity = ((points * centred.conj()).sum(axis=1) + 1e-9) / (
        (centred * centred.conj()).sum(axis=1).real + 1e-9
    )
    scales = np.abs(similarity) + 1e-9
    sizes = sizes * scales[:, None]
    again = _fit_from(
        landmarker,
        pixels,
        points.mean(axis=1) - similarity * middles[:, 0],
        sizes,
        similarity / scales,
        threads,
    )
    gaps = np.abs(again - points).mean(axis=1) / np.sqrt(sizes[:, 0] * sizes[:, 1])
    return again, (1 / (1 + (gaps / _EVEN_GAP) ** _STEEPNESS)).astype(np.float32)


def own_sizes(landmarker: Landmarker, found: Detections, box_style: str | None) -> NDArray[np.float64]:
    """The ``sizes`` that `refit` needs for these objects."""
    return _upright(found.boxes.astype(np.float64), found.angles, box_style, landmarker._box_style)[1]


def _upright(
    boxes: NDArray[np.float64], angles: NDArray[Any], style: str | None, own_style: str | None
) -> tuple[Complex, NDArray[np.float64]]:
    """The centre and size of the landmarker's own box for each object, before it is turned."""
    centres, sizes = as_complex(boxes[:, :2] + boxes[:, 2:] / 2 - 0.5), boxes[:, 2:]
    if style is None or own_style is None:
        return centres, np.where(np.abs(np.abs(angles[:, None]) - 90) < 45, sizes[:, ::-1], sizes)
    have, want = FACE_BOX_STYLES[style], FACE_BOX_STYLES[own_style]
    # Turning a box leaves its diagonal as it is.
    sides = np.hypot(sizes[:, 0], sizes[:, 1]) / np.hypot(*have[2:])
    shift = complex(want[0] - have[0], want[1] - have[1])
    return centres + shift * sides * _turns(angles), sides[:, None] * want[2:]


def _fit_from(
    landmarker: Landmarker,
    pixels: Pixels,
    centres: Complex,
    sizes: NDArray[Any],
    turns: Complex,
    threads: int | None,
) -> Complex:
    start = centres[:, None] + turns[:, None] * mean_shapes(landmarker, sizes)
    boxes = np.concatenate([centres.view(np.float64).reshape(-1, 2) + 0.5 - sizes / 2, sizes], axis=1)
    return as_complex(landmarker._model.fit(pixels, boxes, start.view(np.float64), 1, thread_count(threads)))


def mean_shapes(landmarker: Landmarker, sizes: NDArray[Any]) -> Complex:
    """In boxes of these sizes, around their centres."""
    return as_complex((landmarker.mean_shape - 0.5) * sizes[:, None])


def _turns(degrees: NDArray[Any]) -> Complex:
    return np.asarray(np.exp(degrees.astype(np.float64) * (-1j * np.pi / 180)))


def as_complex(points: NDArray[Any]) -> Complex:
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]


def as_pairs(points: Complex) -> NDArray[np.float32]:
    return points.astype(np.complex64).view(np.float32).reshape(*points.shape, 2)
