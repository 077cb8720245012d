"""How well a detector finds the labelled objects."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mien._base.files import PathLike
from mien._base.workers import map_on_threads
from mien.errors import DatasetError
from mien.evaluation.crops import CropReport, are_crops, evaluate_crops
from mien.evaluation.curves import CurveReport, ratio
from mien.evaluation.matching import Matches, match_detections
from mien.formats.dataset import Dataset, Floats, LabelledImage, StoredImage
from mien.formats.labels import read_backgrounds, read_dataset
from mien.imaging.images import ImageLike
lazy from mien.detection.detector import Detector

COST_SAMPLE_SIZE = 8


@dataclass(frozen=True, eq=False, repr=False)
class DetectionReport(CurveReport):
    """The result on photos: ``precision``, ``recall``, ``f1``, ``average_precision``, ``recall_at`` and more.

    Attributes
    ----------
    curve : Curve
    threshold : float
    matches : Matches
        Every candidate and true box, with its index in ``images``.
    images : tuple of LabelledImage
        The dataset's, then the backgrounds.

    Examples
    --------
    >>> data = mien.read_dataset(["photo.jpg"], boxes=[[175, 115, 175, 215]])
    >>> report = mien.evaluate_detector(mien.Detector.load(), data)
    >>> report.true_positives, report.misses, report.recall_at(0)
    (1, 0, 1.0)
    """

    matches: Matches
    images: tuple[LabelledImage, ...]
    _detector: Detector
    _scan_options: tuple[float | None, float | None, float | None]

    @property
    def cost_sample(self) -> tuple[LabelledImage, ...]:
        """The evenly spaced photos on which `features_per_window` is counted."""
        return self.images[:: math.ceil(len(self.images) / COST_SAMPLE_SIZE)]

    @cached_property
    def features_per_window(self) -> float:
        """The mean number of features evaluated for a window. Counting is slow, so it waits for first use."""
        costs = [self._detector.scan_cost(each.image, *self._scan_options) for each in self.cost_sample]
        return ratio(sum(cost.features for cost in costs), sum(cost.windows for cost in costs))


def evaluate_detector(
    detector: Detector,
    data: Dataset | PathLike,
    *,
    backgrounds: PathLike | Iterable[ImageLike] | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    scale_factor: float | None = None,
    min_score: float | None = None,
    align_boxes: bool = False,
    crops: bool | None = None,
    threads: int | None = None,
) -> DetectionReport | CropReport:
    """Search labelled photos, or classify labelled crops, and count the mistakes.

    Parameters
    ----------
    detector : Detector
    data : Dataset or path
    backgrounds : path or sequence of images, optional
        Images without the object, as `read_backgrounds` takes them: more photos to search, or negative crops.
    min_size, max_size, scale_factor : float, optional
        As in `Detector.detect`. For photos only.
    min_score : float, optional
        The threshold for precision, recall and the counts. The default is the model's, or 0 for crops.
        Curves always cover every candidate.
    align_boxes : bool
        First shift and scale all detections alike, to the labels' way of drawing boxes. For photos only.
    crops : bool, optional
        True classifies each labelled box, and False searches each image. The default is True if every object
        fills its image.
    threads : int, optional
        The default is all cores. Results do not depend on it.

    Returns
    -------
    DetectionReport, or CropReport for crops

    Examples
    --------
    >>> data = mien.read_dataset(["photo.jpg"], boxes=[[175, 115, 175, 215]])
    >>> mien.evaluate_detector(mien.Detector.load(), data)
    <DetectionReport: recall 1.000, 0 false positives>
    """
    if min_score is not None and math.isnan(min_score):
        raise ValueError("min_score must be a number, got NaN")
    dataset = read_dataset(data)
    if not dataset.object_count:
        raise DatasetError("the dataset has no object to evaluate on")
    negatives = () if backgrounds is None else read_backgrounds(backgrounds)
    images = (*dataset, *map(without_objects, negatives))
    scan_options = (min_size, max_size, scale_factor)
    if are_crops(dataset.images) if crops is None else crops:
        if align_boxes or any(option is not None for option in scan_options):
            raise ValueError(
                "crops are classified whole, so sizes, the scale factor and box alignment do not apply; "
                "to search the images instead, pass --photos or crops=False"
            )
        return evaluate_crops(detector, images, min_score or 0.0, threads)

    def detect(labelled: LabelledImage, threads_each: int) -> tuple[Floats, Floats]:
        found = detector.detect(labelled.image, *scan_options, min_score=-math.inf, threads=threads_each)
        return found.boxes, found.scores

    matches = match_detections(map_on_threads(detect, images, threads), images, align_boxes=align_boxes)
    threshold = detector.min_score if min_score is None else min_score
    return DetectionReport(matches.curve, threshold, matches, images, detector, scan_options)


def without_objects(image: StoredImage) -> LabelledImage:
    boxes, points, weights = (np.empty(shape, np.float32) for shape in ((0, 4), (0, 0, 2), (0, 0)))
    return LabelledImage(image, boxes, points, weights)
