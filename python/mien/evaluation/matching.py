"""Matching any detector's boxes to labelled ones, on arrays alone."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mien import _engine
from mien.evaluation.curves import Curve
from mien.formats.dataset import Doubles, LabelledImage
from mien.landmarks.boxes import as_boxes, move_boxes

MATCH_IOU = 0.5
ALIGNMENT_IOU = 0.3
CROWD_SHARE = 0.5
_NO_CHANGE = (0.0, 0.0, 1.0, 1.0)
_PAIRS_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Matches:
    """The N detections that count, best first and false positives first among equals, and the M true boxes.

    Attributes
    ----------
    boxes : (N, 4) array
        After the box mapping.
    scores, hits, image_indices : (N,) arrays
    true_boxes : (M, 4) array
    true_scores : (M,) array
        The score of the detection that found each, or NaN.
    true_image_indices : (M,) array
    box_mapping : tuple of 4 floats, or None
        The shift of the centre in box units and the scale, each in x and y, if boxes were aligned.

    Examples
    --------
    >>> data = mien.read_dataset(["photo.jpg"], boxes=[[175, 115, 175, 215]])
    >>> matches = match_detections([([[170, 110, 180, 220], [0, 0, 50, 50]], [0.9, 0.4])], data)
    >>> matches.hits.tolist(), matches.true_scores.tolist()
    ([True, False], [0.9])
    """

    boxes: Doubles
    scores: Doubles
    hits: NDArray[np.bool_]
    image_indices: NDArray[np.intp]
    true_boxes: Doubles
    true_scores: Doubles
    true_image_indices: NDArray[np.intp]
    box_mapping: tuple[float, ...] | None

    @cached_property
    def curve(self) -> Curve:
        return Curve.from_scores(self.scores, self.hits, len(self.true_boxes))


def iou(a: ArrayLike, b: ArrayLike) -> Doubles:
    """Return the (N, M) intersections over unions of (N, 4) and (M, 4) boxes, each x, y, width, height.

    Examples
    --------
    >>> iou([[0, 0, 10, 10]], [[0, 0, 10, 5], [20, 0, 10, 10]]).tolist()
    [[0.5, 0.0]]
    """
    return _engine.overlaps(as_boxes(a), as_boxes(b))


def match_detections(
    detections: Iterable[tuple[ArrayLike, ArrayLike]],
    labels: Iterable[LabelledImage],
    *,
    align_boxes: bool = False,
) -> Matches:
    """Decide which detections are right.

    By falling score, a detection takes the still unmatched true box that it overlaps most, if their IoU is over
    0.5. One that takes none is a false positive, unless its IoU with an ignored region is over 0.5 or, as in
    COCO, at least half of it lies in a crowd.

    Parameters
    ----------
    detections : sequence of (boxes, scores)
        For each image, (N, 4) boxes as x, y, width, height and (N,) scores, in any order.
    labels : Dataset or sequence of LabelledImage
    align_boxes : bool
        First shift and scale all detections alike, to the labels' way of drawing boxes.

    Returns
    -------
    Matches
        Its ``curve`` has ``recall_at``, ``threshold_at`` and ``average_precision``.

    Examples
    --------
    >>> data = mien.read_dataset(["photo.jpg"], boxes=[[175, 115, 175, 215]])
    >>> matches = match_detections([([[170, 110, 180, 220], [0, 0, 50, 50]], [0.9, 0.4])], data)
    >>> matches.curve.average_precision
    1.0
    """
    images = list(labels)
    found = [_best_first(boxes, scores, index) for index, (boxes, scores) in enumerate(detections)]
    if len(found) != len(images) or not images:
        raise ValueError(f"expected detections for each image, got {len(found)} for {len(images)} images")
    truths = [as_boxes(labelled.object_boxes()) for labelled in images]
    mapping = _box_mapping([boxes for boxes, _ in found], truths) if align_boxes else None
    parts = []
    for index, ((boxes, scores), true, labelled) in enumerate(zip(found, truths, images, strict=True)):
        moved = move_boxes(boxes, mapping or _NO_CHANGE)
        hits, true_scores = _match_image(moved, scores, true)
        counted = hits | ~_is_excused(moved, labelled)
        owners = np.full(counted.sum(), index), np.full(len(true), index)
        parts.append((moved[counted], scores[counted], hits[counted], *owners, true_scores))
    boxes, scores, hits, owner, true_owner, true_scores = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((hits, -scores))
    ranked = boxes[order], scores[order], hits[order], owner[order]
    return Matches(*ranked, np.concatenate(truths), true_scores, true_owner, mapping)


def _best_first(given_boxes: ArrayLike, given_scores: ArrayLike, image: int) -> tuple[Doubles, Doubles]:
    boxes, scores = as_boxes(given_boxes), np.asarray(given_scores, np.float64).ravel()
    if len(boxes) != len(scores):
        raise ValueError(f"image {image} has {len(boxes)} boxes but {len(scores)} scores")
    if not (np.isfinite(boxes).all() and np.isfinite(scores).all()):
        raise ValueError(f"image {image} has a box or a score that is not finite")
    order = np.argsort(-scores, kind="stable")
    return boxes[order], scores[order]


def _overlapping(
    boxes: Doubles, others: ArrayLike, over: float, measure: Callable[[Doubles, Doubles], Doubles] = iou
) -> Iterator[tuple[int, Doubles]]:
    """Yield the index and overlaps of each box that overlaps any of ``others``, never holding all pairs."""
    others = as_boxes(others)
    if not len(others):
        return
    step = max(1, _PAIRS_AT_ONCE // len(others))
    for start in range(0, len(boxes), step):
        overlaps = measure(boxes[start : start + step], others)
        for row in np.flatnonzero(overlaps.max(axis=1) > over):
            yield start + int(row), overlaps[row]


def _share_inside(boxes: Doubles, regions: Doubles) -> Doubles:
    areas = boxes[:, 2:].prod(axis=1, keepdims=True)
    return _engine.shared_areas(boxes, regions) / np.where(areas > 0, areas, 1)


def _is_excused(boxes: Doubles, labelled: LabelledImage) -> NDArray[np.bool_]:
    """Say of each box whether an ignored region or a crowd keeps it from being a false positive."""
    excused = np.zeros(len(boxes), bool)
    for row, _ in _overlapping(boxes, labelled.ignored, MATCH_IOU):
        excused[row] = True
    for row, shares in _overlapping(boxes, labelled.crowds, 0, _share_inside):
        excused[row] |= shares.max() >= CROWD_SHARE
    return excused


def _match_image(boxes: Doubles, scores: Doubles, true: Doubles) -> tuple[NDArray[np.bool_], Doubles]:
    hits, true_scores = np.zeros(len(boxes), bool), np.full(len(true), np.nan)
    for row, overlaps in _overlapping(boxes, true, MATCH_IOU):
        free = np.where(np.isnan(true_scores), overlaps, 0)
        if free.max() > MATCH_IOU:
            hits[row], true_scores[free.argmax()] = True, scores[row]
    return hits, true_scores


def _box_mapping(found: Sequence[Doubles], truths: Sequence[Doubles]) -> tuple[float, ...]:
    """Return the median change from each true box's best-scored nearby detection to the true box."""
    pairs = [
        (true[row], boxes[np.argmax(overlaps > ALIGNMENT_IOU)])
        for boxes, true in zip(found, truths, strict=True)
        for row, overlaps in _overlapping(true, boxes, ALIGNMENT_IOU)
    ]
    if not pairs:
        return _NO_CHANGE
    wanted, given = np.swapaxes(pairs, 0, 1)
    scale = wanted[:, 2:] / given[:, 2:]
    shift = (wanted[:, :2] - given[:, :2]) / given[:, 2:] + (scale - 1) / 2
    return tuple(np.median(np.hstack([shift, scale]), axis=0).tolist())
