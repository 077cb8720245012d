"""A detector as a classifier of whole crops."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mien._base.workers import map_on_threads
from mien.errors import DatasetError
from mien.evaluation.curves import Curve, CurveReport, ratio
from mien.formats.dataset import Doubles, Floats, LabelledImage
from mien.imaging.images import Pixels, as_pixels, image_size
lazy from mien.detection.detector import Detector


@dataclass(frozen=True, eq=False, repr=False)
class CropReport(CurveReport):
    """The answers for N crops, with the counts, rates and ``curve`` that photos have too.

    Attributes
    ----------
    scores : (N,) array
        From `Detector.classify`.
    is_object : (N,) array
    boxes : (N, 4) array
    image_indices : (N,) array
        Where each crop was cut from ``images``.
    images : tuple of LabelledImage
        The dataset's, then the backgrounds.

    Examples
    --------
    >>> data = mien.read_dataset(["photo.jpg"], boxes=[[175, 115, 175, 215]])
    >>> wall = np.zeros((40, 40), np.uint8)
    >>> report = mien.evaluate_detector(mien.Detector.load(), data, backgrounds=[wall], crops=True)
    >>> report.is_object.tolist(), report.true_negatives
    ([True, False], 1)
    """

    scores: Floats
    is_object: NDArray[np.bool_]
    boxes: Floats
    image_indices: NDArray[np.intp]
    images: tuple[LabelledImage, ...]

    @property
    def negative_count(self) -> int:
        return len(self.scores) - self.curve.object_count

    @property
    def true_negatives(self) -> int:
        return self.negative_count - self.false_positives

    @property
    def confusion_matrix(self) -> NDArray[np.intp]:
        """Rows are backgrounds and objects; columns are rejected and accepted."""
        return np.array([[self.true_negatives, self.false_positives], [self.misses, self.true_positives]])

    @property
    def accuracy(self) -> float:
        return ratio(self.true_positives + self.true_negatives, len(self.scores))

    @property
    def false_positive_rate(self) -> float:
        return ratio(self.false_positives, self.negative_count)

    @property
    def roc(self) -> tuple[Doubles, Doubles]:
        """The false and true positive rates at each of ``curve.thresholds``."""
        return self.curve.false_positives / (self.negative_count or np.nan), self.curve.recalls

    @property
    def roc_auc(self) -> float:
        """The chance that an object outscores a background, with a tie as half."""
        false, true = self.roc
        return float(np.diff(false) @ (true[1:] + true[:-1]) / 2)


def are_crops(images: Sequence[LabelledImage]) -> bool:
    """Say whether every object fills its image, so that there is nothing to search for."""
    return all(
        labelled.boxes is None or (labelled.boxes == (0, 0, *image_size(labelled.image))).all()
        for labelled in images
        if len(labelled.points)
    )


def evaluate_crops(
    detector: Detector, images: tuple[LabelledImage, ...], threshold: float, threads: int | None
) -> CropReport:
    """Classify each box as a positive, and each image with no labels at all as a negative."""

    def classify(labelled: LabelledImage, threads_each: int) -> tuple[Floats, Floats]:
        pixels = as_pixels(labelled.image)
        is_negative = not len(labelled.points) and not len(labelled.ignored)
        boxes = (
            np.array([[0, 0, *image_size(pixels)]], np.float32) if is_negative else labelled.object_boxes()
        )
        crops = [_cut(pixels, box, labelled.origin) for box in boxes]
        return boxes, detector.classify(crops, threads_each).scores

    results = map_on_threads(classify, images, threads)
    boxes, scores = map(np.concatenate, zip(*results, strict=True))
    owners = np.repeat(np.arange(len(images)), [len(each) for each, _ in results])
    is_object = np.array([len(labelled.points) > 0 for labelled in images])[owners]
    curve = Curve.from_scores(scores, is_object, int(is_object.sum()))
    return CropReport(curve, threshold, scores, is_object, boxes, owners, images)


def _cut(pixels: Pixels, box: Floats, origin: str) -> Pixels:
    left, top, right, bottom = np.rint([*box[:2], *(box[:2] + box[2:])]).astype(int).clip(min=0)
    crop = pixels[top:bottom, left:right]
    if not crop.size:
        raise DatasetError(f"{origin}: the box {box.tolist()} covers no pixel of its image")
    return crop
