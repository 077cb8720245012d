"""How far a landmarker's points lie from the labelled ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mien._base.files import PathLike
from mien._base.point_names import numbered_names
from mien._base.workers import map_on_threads
from mien.errors import DatasetError
from mien.evaluation.point_errors import NormaliserChoice, choose_normaliser, point_errors, weighted_mean
from mien.formats.dataset import Dataset, Doubles, Floats, LabelledImage
from mien.formats.labels import read_dataset
lazy from mien.landmarks.landmarker import Landmarker

FAILURE_FRACTION = 0.08
FAILURE_PIXELS = 5.0


@dataclass(frozen=True, eq=False, repr=False)
class LandmarkReport:
    """The errors on N objects of P points, in the dataset's order of objects and the model's order of points.

    Attributes
    ----------
    normaliser : str
        What the errors are fractions of, in words, or "pixels".
    errors : (N,) array
        Each object's mean point error. NaN if it has no labelled point or no normalising length.
    error_per_point : (P,) array
        NaN for a point that is never labelled.
    point_names : tuple of str
    failure_threshold : float
    predicted, true : (N, P, 2) arrays
    boxes : (N, 4) array
    image_indices : (N,) array
        Each object's image in ``data``.
    data : Dataset

    Examples
    --------
    >>> faces = mien.find_faces("photo.jpg")
    >>> data = mien.read_dataset(["photo.jpg"], boxes=[faces.boxes], points=[faces.points])
    >>> report = mien.evaluate_landmarker(mien.Landmarker.load(), data, box_style="wider")
    >>> report.errors.shape, report.error_per_point.shape, report.failure_rate
    ((1,), (68,), 0.0)
    """

    normaliser: str
    errors: Doubles
    error_per_point: Doubles
    point_names: tuple[str, ...]
    failure_threshold: float
    predicted: Floats
    true: Floats
    boxes: Floats
    image_indices: NDArray[np.intp]
    data: Dataset

    @property
    def in_pixels(self) -> bool:
        return self.normaliser == "pixels"

    @property
    def scored_errors(self) -> Doubles:
        """`errors` without the objects that could not be scored."""
        return self.errors[~np.isnan(self.errors)]

    @property
    def mean_error(self) -> float:
        return float(self.scored_errors.mean())

    @property
    def median_error(self) -> float:
        return float(np.median(self.scored_errors))

    @property
    def failure_rate(self) -> float:
        """The share of objects whose error is over the failure threshold."""
        return float((self.scored_errors > self.failure_threshold).mean())

    @property
    def auc(self) -> float:
        """The area under the cumulative error curve up to the failure threshold, from 0 to 1."""
        return float((1 - self.scored_errors / self.failure_threshold).clip(min=0).mean())

    def __repr__(self) -> str:
        unit = "pixels" if self.in_pixels else f"of {self.normaliser}"
        return f"<LandmarkReport: {len(self.scored_errors)} objects, mean error {self.mean_error:.4g} {unit}>"


def evaluate_landmarker(
    landmarker: Landmarker,
    data: Dataset | PathLike,
    *,
    normaliser: NormaliserChoice = None,
    box_style: str | None = None,
    starts: int | None = None,
    threads: int | None = None,
    failure_threshold: float | None = None,
) -> LandmarkReport:
    """Fit every labelled object from its box, and measure the error.

    Parameters
    ----------
    landmarker : Landmarker
    data : Dataset or path
        An object without a box is fitted from its whole image. Missing points are skipped.
    normaliser : {"pixels", "box", "extent"} or pair of point indices or names, optional
        What errors are divided by. The default is the usual eye distance for a face of 68 or 194 points, and
        otherwise "box" or, if the labels have no boxes, "extent": the diagonal of the true points' extent.
    box_style, starts, threads : optional
        As in `Landmarker.fit`. ``box_style`` says whose boxes the labels have.
    failure_threshold : float, optional
        The error over which a fit has failed, and where the AUC ends. The default is 0.08, or 5 in pixels.

    Returns
    -------
    LandmarkReport

    Examples
    --------
    >>> faces = mien.find_faces("photo.jpg")
    >>> data = mien.read_dataset(["photo.jpg"], boxes=[faces.boxes], points=[faces.points])
    >>> report = mien.evaluate_landmarker(mien.Landmarker.load(), data, box_style="wider")
    >>> report.normaliser
    'the distance between the outer eye corners (points 36 and 45)'
    >>> report.mean_error < 0.05
    True
    """
    dataset = read_dataset(data)
    columns, names = _match_points(landmarker.point_names, dataset.point_names)
    chosen = choose_normaliser(normaliser, landmarker.mean_shape, names, dataset.has_boxes)
    if failure_threshold is None:
        failure_threshold = FAILURE_PIXELS if chosen.kind == "pixels" else FAILURE_FRACTION
    if not 0 < failure_threshold < math.inf:
        raise ValueError(f"failure_threshold must be positive and finite, got {failure_threshold}")
    if not (images := [labelled for labelled in dataset if len(labelled.points)]):
        raise DatasetError("the dataset has no object to evaluate on")

    def fit(labelled: LabelledImage, threads_each: int) -> tuple[Floats, Floats]:
        boxes = labelled.object_boxes()
        return boxes, landmarker.fit(labelled.image, boxes, threads_each, box_style=box_style, starts=starts)

    boxes, predicted = map(np.concatenate, zip(*map_on_threads(fit, images, threads), strict=True))
    true = np.concatenate([labelled.points for labelled in images])[:, columns]
    weights = np.concatenate([labelled.weights for labelled in images])[:, columns]
    errors = point_errors(predicted, true, weights, chosen, boxes)
    if np.isnan(errors).all():
        raise DatasetError(
            f"no object can be scored: none has both a labelled point and a normaliser, {chosen.description}"
        )
    return LandmarkReport(
        normaliser=chosen.description,
        errors=weighted_mean(errors, weights, axis=1),
        error_per_point=weighted_mean(errors, weights, axis=0),
        point_names=names,
        failure_threshold=failure_threshold,
        predicted=predicted,
        true=true,
        boxes=boxes,
        image_indices=np.repeat(np.arange(len(dataset)), [len(labelled.points) for labelled in dataset]),
        data=dataset,
    )


def _match_points(model: Sequence[str], labels: Sequence[str]) -> tuple[list[int], tuple[str, ...]]:
    """Return the labels' column for each of the model's points, and the names to report."""
    if len(model) != len(labels):
        raise DatasetError(f"the model places {len(model)} points, but the labels have {len(labels)}")
    columns = {name: index for index, name in enumerate(labels)}
    if columns.keys() == set(model):
        return [columns[name] for name in model], tuple(model)
    # Numbers only give an order, and may start at 0 or at 1.
    if not any(all(map(str.isdecimal, names)) for names in (model, labels)):
        absent, extra = sorted(set(model) - set(labels)), sorted(set(labels) - set(model))
        raise DatasetError(
            f"the labels lack the model's points {', '.join(absent):.200} and have {', '.join(extra):.200} "
            "instead; rename them, or pass point_names= to read_dataset"
        )
    return list(range(len(model))), tuple(labels if tuple(model) == numbered_names(len(model)) else model)
