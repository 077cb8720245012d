"""The arithmetic of landmark error, on arrays alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mien.formats.dataset import Doubles

type NormaliserChoice = str | Sequence[int | str] | None

# A shape counts as a face within these bounds, which are in units of the distance between its eyes.
_MOST_EYE_SPREAD, _MOST_MOUTH_OFFSET = 0.25, 0.3
_LEAST_MOUTH_DROP, _MOST_MOUTH_DROP = 0.5, 2


@dataclass(frozen=True)
class Normaliser:
    """The length that an object's error is divided by. Get one from `choose_normaliser`."""

    kind: Literal["pixels", "box", "extent", "distance"]
    description: str
    ends: tuple[Sequence[int], Sequence[int]] = ((), ())
    """For a distance, the two groups of points between whose centres it runs."""

    def lengths(self, true: Doubles, boxes: ArrayLike | None) -> Doubles:
        """Return (N,) lengths in pixels, NaN where one is zero or needs a missing point."""
        if self.kind == "pixels":
            lengths = np.ones(len(true))
        elif self.kind == "box":
            if boxes is None:
                raise ValueError("the normaliser 'box' needs the boxes")
            lengths = np.sqrt(np.asarray(boxes, np.float64)[:, 2:].prod(axis=1))
        elif self.kind == "extent":
            lengths = np.linalg.norm(np.fmax.reduce(true, axis=1) - np.fmin.reduce(true, axis=1), axis=1)
        else:
            first, second = (true[:, list(end)].mean(axis=1) for end in self.ends)
            lengths = np.linalg.norm(first - second, axis=1)
        return np.where(lengths > 0, lengths, np.nan)


@dataclass(frozen=True)
class _FaceLayout:
    eyes: tuple[range, range]
    mouth: range
    normaliser: Normaliser

    def fits(self, shape: Doubles) -> bool:
        """Say whether ``shape`` has two small eyes with a mouth centred below them, at any rotation."""
        # With points as complex numbers, dividing by the line between the eyes undoes scale and rotation.
        points = shape[:, 0] + 1j * shape[:, 1]
        left, right = (points[list(eye)] for eye in self.eyes)
        across = right.mean() - left.mean()
        if not max(left.std(), right.std()) < _MOST_EYE_SPREAD * abs(across):
            return False
        mouth = (points[list(self.mouth)].mean() - (left.mean() + right.mean()) / 2) / across
        return bool(
            abs(mouth.real) < _MOST_MOUTH_OFFSET and _LEAST_MOUTH_DROP < abs(mouth.imag) < _MOST_MOUTH_DROP
        )


_HELEN_EYES = (range(114, 134), range(134, 154))
_FACE_LAYOUTS = {
    68: _FaceLayout(
        (range(36, 42), range(42, 48)),
        range(48, 68),
        Normaliser("distance", "the distance between the outer eye corners (points 36 and 45)", ([36], [45])),
    ),
    194: _FaceLayout(
        _HELEN_EYES,
        range(58, 114),
        Normaliser("distance", "the distance between the eye centres (points 114-133, 134-153)", _HELEN_EYES),
    ),
}
_NAMED = {
    "pixels": Normaliser("pixels", "pixels"),
    "box": Normaliser("box", "the box's size (the square root of its area)"),
    "extent": Normaliser("extent", "the diagonal of the true points' extent"),
}


def choose_normaliser(
    choice: NormaliserChoice, mean_shape: ArrayLike, point_names: Sequence[str], has_boxes: bool
) -> Normaliser:
    """Turn a user's choice into a `Normaliser`.

    Parameters
    ----------
    choice : {"pixels", "box", "extent"}, pair of point indices or names, or None
        None takes the usual eye distance for a face of 68 or 194 points. For other shapes it takes "box" or,
        if the labels have no boxes, "extent".
    mean_shape : (P, 2) array
        A typical shape in any units, which tells a face from another object with as many points.
    point_names : sequence of str
    has_boxes : bool

    Returns
    -------
    Normaliser

    Examples
    --------
    >>> choose_normaliser(None, [[0, 0], [1, 0]], ["base", "tip"], has_boxes=False).description
    "the diagonal of the true points' extent"
    """
    if choice is None:
        layout = _FACE_LAYOUTS.get(len(point_names))
        if layout and layout.fits(np.asarray(mean_shape, np.float64)):
            return layout.normaliser
        return _NAMED["box" if has_boxes or len(point_names) < 2 else "extent"]
    if isinstance(choice, str) and choice in _NAMED:
        return _NAMED[choice]
    if np.shape(choice) != (2,):
        raise ValueError(f"normaliser must be {', '.join(_NAMED)} or a pair of points, got {choice!r:.100}")
    first, second = (_point_index(point, point_names) for point in choice)
    if first == second:
        raise ValueError(f"the normaliser needs two different points, got {point_names[first]!r} twice")
    words = f"the distance between points {point_names[first]} and {point_names[second]}"
    return Normaliser("distance", words, ([first], [second]))


def _point_index(point: int | str, names: Sequence[str]) -> int:
    if isinstance(point, str) and point in names:
        return names.index(point)
    if str(point).isdecimal() and int(point) < len(names):
        return int(point)
    raise ValueError(
        f"the normaliser's point {point!r:.60} is neither an index from 0 to {len(names) - 1} "
        f"nor one of the names {', '.join(names):.200}"
    )


def point_errors(
    predicted: ArrayLike,
    true: ArrayLike,
    weights: ArrayLike,
    normaliser: Normaliser,
    boxes: ArrayLike | None = None,
) -> Doubles:
    """Return each point's distance from its label, over its object's normalising length.

    Parameters
    ----------
    predicted, true : (N, P, 2) arrays
    weights : (N, P) array
        0 where a point is missing.
    normaliser : Normaliser
    boxes : (N, 4) array, optional
        Needed by the normaliser "box".

    Returns
    -------
    (N, P) float64 array
        NaN for a missing point, and for all points of an object that has no normalising length.

    Examples
    --------
    >>> true, predicted = np.array([[[0, 0], [50, 0]]]), np.array([[[3, 4], [50, 0]]])
    >>> normaliser = choose_normaliser(("base", "tip"), true[0], ["base", "tip"], has_boxes=False)
    >>> point_errors(predicted, true, np.ones((1, 2)), normaliser).tolist()
    [[0.1, 0.0]]
    """
    known = np.where(np.asarray(weights)[..., np.newaxis] > 0, np.asarray(true, np.float64), np.nan)
    distances: Doubles = np.linalg.norm(np.asarray(predicted) - known, axis=2)
    return distances / normaliser.lengths(known, boxes)[:, np.newaxis]


def weighted_mean(errors: Doubles, weights: ArrayLike, axis: int) -> Doubles:
    """Average `point_errors` for each object (axis 1) or point (axis 0). NaN where there is nothing to average."""
    counted = np.where(np.isnan(errors), 0.0, weights)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(errors * counted, axis=axis) / counted.sum(axis=axis))


def mean_error(
    predicted: ArrayLike,
    true: ArrayLike,
    weights: NDArray[Any],
    normaliser: Normaliser,
    boxes: ArrayLike | None = None,
) -> float:
    """Return the mean over objects of their weighted mean `point_errors`, or NaN if none can be scored.

    The parameters are those of `point_errors`.

    Examples
    --------
    >>> true, predicted = np.array([[[0, 0], [50, 0]]]), np.array([[[3, 4], [50, 0]]])
    >>> normaliser = choose_normaliser(("base", "tip"), true[0], ["base", "tip"], has_boxes=False)
    >>> mean_error(predicted, true, np.ones((1, 2)), normaliser)
    0.05
    """
    errors = weighted_mean(point_errors(predicted, true, weights, normaliser, boxes), weights, axis=1)
    return float("nan") if np.isnan(errors).all() else float(np.nanmean(errors))
