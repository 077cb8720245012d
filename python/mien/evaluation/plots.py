"""Pictures of evaluation reports. This is the only module that needs Matplotlib."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from mien._base.extras import import_extra
from mien._base.files import PathLike, writing
from mien.evaluation.crops import CropReport
from mien.evaluation.curves import CurveReport
from mien.evaluation.detection import DetectionReport
from mien.evaluation.landmarks import LandmarkReport
from mien.formats.dataset import LabelledImage
from mien.imaging.drawing import draw

LANDMARK_PLOT_NAMES = ("cumulative_error.png", "worst_fits.png")
DETECTOR_PLOT_NAMES = ("roc.png", "precision_recall.png", "false_positives.png", "misses.png")
_SHEET_COLUMNS = 6
_MOST_TILES = 24
_TILE_PIXELS = 256
_DOTS_PER_INCH = 110
_TILE_INCHES, _CAPTION_INCHES, _TITLE_INCHES = 2.0, 0.35, 0.4
_VIEW_PER_OBJECT_SIZE = 1.4
_CAPTION_LETTERS = 26
_LABELLED, _PREDICTED = "#00e676", "#ff5252"

type Report = LandmarkReport | DetectionReport | CropReport
type Coordinates = NDArray[np.floating]


class _Tile(NamedTuple):
    image_index: int
    box: Coordinates
    caption: str
    shapes: Coordinates | None = None
    """The true and the predicted points, of shape (2, P, 2)."""


class _ScoredBoxes(NamedTuple):
    scores: NDArray[np.floating]
    image_indices: NDArray[np.intp]
    boxes: Coordinates

    def take(self, which: NDArray[np.intp] | NDArray[np.bool_]) -> _ScoredBoxes:
        return _ScoredBoxes(self.scores[which], self.image_indices[which], self.boxes[which])

    def tiles(self, order: NDArray[np.intp]) -> list[_Tile]:
        return [
            _Tile(image, box, "not found" if np.isnan(score) else f"score {score:.4g}")
            for score, image, box in zip(*self.take(order[:_MOST_TILES]), strict=True)
        ]


def require_matplotlib() -> None:
    """Raise an `ImportError` that says how to install Matplotlib, if it is missing."""
    import_extra("matplotlib.figure", "plot", "plotting")


def save_plots(report: Report, folder: PathLike, comment: str = "") -> list[Path]:
    """Write a report's curves and its worst cases as PNG files.

    Parameters
    ----------
    report : LandmarkReport, DetectionReport or CropReport
    folder : path
        Made if need be. Earlier plots of the same names are replaced.
    comment : str
        Text to store in each file.

    Returns
    -------
    list of Path

    Examples
    --------
    >>> data = mien.read_dataset(["photo.jpg"], boxes=[[175, 115, 175, 215]])
    >>> report = mien.evaluate_detector(mien.Detector.load(), data)
    >>> [path.name for path in save_plots(report, "plots")]
    ['roc.png', 'precision_recall.png', 'false_positives.png', 'misses.png']
    """
    require_matplotlib()
    if isinstance(report, LandmarkReport):
        figures = _landmark_figures(report)
    else:
        figures = _crop_figures(report) if isinstance(report, CropReport) else _photo_figures(report)
    paths = []
    for name, figure in figures:
        paths.append(Path(folder, f"{name}.png"))
        with writing(paths[-1]) as file:
            figure.savefig(file, format="png", dpi=_DOTS_PER_INCH, metadata={"comment": comment})
    return paths


def _landmark_figures(report: LandmarkReport) -> Iterator[tuple[str, Figure]]:
    errors = np.sort(report.scored_errors)
    unit = "in pixels" if report.in_pixels else f"over {report.normaliser}"
    title = f"Mean error {report.mean_error:.4g}, AUC {report.auc:.3f}, failures {report.failure_rate:.1%}"
    figure, axes = _chart(title, f"error {unit}", "share of objects")
    right = max(1.25 * report.failure_threshold, 1.5 * report.median_error)
    shares = np.arange(len(errors) + 1) / len(errors)
    axes.step([0, *errors, max(right, errors[-1])], [*shares, 1], where="post")
    axes.axvline(report.failure_threshold, color="grey", linestyle="--", label="failure threshold")
    axes.set_xlim(0, right)
    axes.legend(loc="lower right")
    yield "cumulative_error", figure
    shapes = np.stack([report.true, report.predicted], axis=1)
    tiles = [
        _Tile(report.image_indices[n], report.boxes[n], f"error {report.errors[n]:.3g}", shapes[n])
        for n in np.argsort(-report.errors)[: min(_MOST_TILES, len(errors))]
    ]
    yield "worst_fits", _sheet("Worst fits: labels in green, fitted points in red", tiles, report.data.images)


def _photo_figures(report: DetectionReport) -> Iterator[tuple[str, Figure]]:
    curve, matches = report.curve, report.matches
    figure, axes = _chart(f"ROC on {len(report.images):,} photos", "false positives in all", "recall")
    axes.step(curve.false_positives, curve.recalls, where="post")
    axes.set_xscale("symlog", linthresh=10)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlim(0, max(10, 1.1 * curve.false_positives[-1]))
    _mark_threshold(axes, report, report.false_positives, report.recall)
    yield "roc", figure
    false = _ScoredBoxes(matches.scores, matches.image_indices, matches.boxes).take(~matches.hits)
    true = _ScoredBoxes(matches.true_scores, matches.true_image_indices, matches.true_boxes)
    yield from _mistake_figures(report, false, true)


def _crop_figures(report: CropReport) -> Iterator[tuple[str, Figure]]:
    if report.negative_count:
        figure, axes = _chart(f"ROC, area {report.roc_auc:.4f}", "false positive rate", "recall")
        axes.plot(*report.roc)
        axes.set_xscale("symlog", linthresh=10.0 ** -math.floor(math.log10(report.negative_count)))
        axes.set_xlim(0, 1)
        _mark_threshold(axes, report, report.false_positive_rate, report.recall)
        yield "roc", figure
    crops = _ScoredBoxes(report.scores, report.image_indices, report.boxes)
    yield from _mistake_figures(report, crops.take(~report.is_object), crops.take(report.is_object))


def _mistake_figures(
    report: DetectionReport | CropReport, false: _ScoredBoxes, true: _ScoredBoxes
) -> Iterator[tuple[str, Figure]]:
    """``false`` and ``true`` are the backgrounds and the objects."""
    figure, axes = _chart(f"Average precision {report.average_precision:.3f}", "recall", "precision")
    axes.step(report.curve.recalls, report.curve.precisions, where="pre")
    axes.set_xlim(0, 1.02)
    _mark_threshold(axes, report, report.recall, report.precision)
    yield "precision_recall", figure
    best = false.tiles(np.argsort(-false.scores, kind="stable")[: report.false_positives])
    title = f"False positives, best scored first: {len(best)} of {report.false_positives:,}"
    yield "false_positives", _sheet(title, best, report.images, _PREDICTED)
    # Among objects that were not found at all, the largest are the least excusable.
    widths = true.boxes[:, 2]
    worst = true.tiles(np.lexsort((-widths, np.nan_to_num(true.scores, nan=-np.inf)))[: report.misses])
    title = f"Misses, worst scored first: {len(worst)} of {report.misses:,}"
    yield "misses", _sheet(title, worst, report.images)


def _chart(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, ylabel=y_label, ylim=(0, 1.02))
    axes.set_xlabel(x_label, parse_math=False)
    axes.grid(alpha=0.3)
    return figure, axes


def _mark_threshold(axes: Axes, report: CurveReport, x: float, y: float) -> None:
    axes.plot(x, y, "o", label=f"threshold {report.threshold:g}", clip_on=False)
    axes.legend(loc="lower center")


def _sheet(
    title: str, tiles: Sequence[_Tile], images: Sequence[LabelledImage], box_colour: str = _LABELLED
) -> Figure:
    rows = max(1, math.ceil(len(tiles) / _SHEET_COLUMNS))
    size = _SHEET_COLUMNS * _TILE_INCHES, rows * (_TILE_INCHES + _CAPTION_INCHES) + _TITLE_INCHES
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(title)
    for position, tile in enumerate(tiles, 1):
        axes = figure.add_subplot(rows, _SHEET_COLUMNS, position)
        _draw_tile(axes, tile, images[tile.image_index], box_colour)
    return figure


def _draw_tile(axes: Axes, tile: _Tile, labelled: LabelledImage, box_colour: str) -> None:
    # A box gives the edges of pixels, and a point their centres.
    corners = np.array([tile.box[:2], tile.box[:2] + tile.box[2:]]) - 0.5
    shown = corners if tile.shapes is None else tile.shapes.reshape(-1, 2)
    low, high = np.nanmin(shown, axis=0), np.nanmax(shown, axis=0)
    reach = float(max(_VIEW_PER_OBJECT_SIZE * (high - low).max(), tile.box[2:].max() / 4)) / 2
    x, y = ((low + high) / 2).tolist()
    left, top, right, bottom = x - reach, y - reach, x + reach, y + reach
    view = left + 0.5, top + 0.5, right + 0.5, bottom + 0.5
    picture = draw(labelled.image).transform(
        (_TILE_PIXELS, _TILE_PIXELS), Image.Transform.EXTENT, view, Image.Resampling.BILINEAR
    )
    axes.imshow(picture, extent=(left, right, bottom, top))
    if tile.shapes is None:
        axes.plot(corners[[0, 1, 1, 0, 0], 0], corners[[0, 0, 1, 1, 0], 1], color=box_colour, linewidth=1)
    else:
        axes.plot(*tile.shapes.transpose(2, 0, 1), color="white", linewidth=0.4)
        for shape, colour in zip(tile.shapes, (_LABELLED, _PREDICTED), strict=True):
            axes.plot(*shape.T, ".", color=colour, markersize=3)
    name = labelled.image.name if isinstance(labelled.image, Path) else f"image {tile.image_index}"
    # The name is escaped, because Matplotlib's font lacks many scripts.
    caption = f"{ascii(name)[1:-1][-_CAPTION_LETTERS:]}\n{tile.caption}"
    axes.set_title(caption, fontsize=8, parse_math=False)
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()
