"""``mien eval``: measure a model against labelled data."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from mien.cli.gallery import Source
from mien.cli.messages import say, say_aside
from mien.cli.options import (
    Category,
    Data,
    ImageFolder,
    MaxSize,
    MinSize,
    Overwrite,
    PtsBase,
    ScaleFactor,
    Threads,
    Window,
    parse_counts,
    parse_window,
)
from mien.cli.outputs import files_of, files_of_backgrounds, reserved
from mien.detection.detector import Detector
from mien.landmarks.landmarker import Landmarker
lazy from mien.evaluation import evaluate_detector, evaluate_landmarker
lazy from mien.evaluation.plots import (
    DETECTOR_PLOT_NAMES,
    LANDMARK_PLOT_NAMES,
    Report,
    require_matplotlib,
    save_plots,
)
lazy from mien.evaluation.summaries import Summary, summarise_detection, summarise_landmarks
lazy from mien.formats.labels import read_dataset

Model = Annotated[Path | None, typer.Option("--model", metavar="MODEL", help="The bundled one by default.")]
Plots = Annotated[Path | None, typer.Option(metavar="DIR", help="Save curves and the worst cases here.")]
Json = Annotated[bool, typer.Option("--json", help="Print the figures as one JSON object.")]
_MOST_POINTS_SHOWN = 12


def landmarks(
    source: Data,
    model: Model = None,
    normaliser: Annotated[
        str | None,
        typer.Option(help="pixels, box, extent, or two points as 36,45. By default, chosen from the shape."),
    ] = None,
    failure_threshold: Annotated[
        float | None, typer.Option(help="A fit with more error has failed. By default 0.08, or 5 pixels.")
    ] = None,
    box_style: Annotated[str | None, typer.Option(help="Whose face boxes the labels have.")] = None,
    starts: Annotated[int | None, typer.Option(min=1, help="Take the median of this many fits.")] = None,
    plots: Plots = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    threads: Threads = None,
    image_folder: ImageFolder = None,
    category: Category = None,
    pts_base: PtsBase = 1,
) -> None:
    """Fit each labelled object from its box, and report the error."""

    if plots:
        require_matplotlib()
    landmarker = Landmarker.load(model)
    dataset = read_dataset(source, image_folder=image_folder, category=category, pts_base=pts_base)
    made_from = Source("eval", (source.resolve(),), landmarker.to_bytes())
    inputs = chain([model] if model else [], files_of(dataset))
    with _plotting(plots, LANDMARK_PLOT_NAMES, made_from, inputs, overwrite) as plot:
        report = evaluate_landmarker(
            landmarker,
            dataset,
            normaliser=normaliser.split(",") if normaliser and "," in normaliser else normaliser,
            box_style=box_style,
            starts=starts,
            threads=threads,
            failure_threshold=failure_threshold,
        )
        summary = summarise_landmarks(report)
        _show(summary if as_json else _landmark_rows(summary), as_json)
        plot(report)


def detector(
    source: Data,
    model: Model = None,
    backgrounds: Annotated[
        Path | None, typer.Option(metavar="LIST|DIR", help="Images without the object, or negative crops.")
    ] = None,
    false_positives: Annotated[
        str, typer.Option(metavar="N,N...", help="Report the recall at these total counts.")
    ] = "10,31,95",
    align_boxes: Annotated[
        bool, typer.Option("--align-boxes", help="First map the model's way of drawing boxes to the labels'.")
    ] = False,
    crops: Annotated[
        bool | None,
        typer.Option(
            "--crops/--photos",
            help="Classify each box, or search each image. By default, crops if objects fill their images.",
        ),
    ] = None,
    min_size: MinSize = None,
    max_size: MaxSize = None,
    scale_factor: ScaleFactor = None,
    min_score: Annotated[float | None, typer.Option(help="The threshold for precision and recall.")] = None,
    plots: Plots = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    threads: Threads = None,
    image_folder: ImageFolder = None,
    category: Category = None,
    window: Window = None,
) -> None:
    """Search labelled photos or classify labelled crops, and report the hits and mistakes."""
    counts = parse_counts(false_positives, "--false-positives")

    if plots:
        require_matplotlib()
    cascade = Detector.load(model)
    dataset = read_dataset(source, image_folder=image_folder, category=category, window=parse_window(window))
    made_from = Source("eval", (source.resolve(),), cascade.to_bytes())
    inputs = chain([model] if model else [], files_of(dataset), files_of_backgrounds(backgrounds))
    with _plotting(plots, DETECTOR_PLOT_NAMES, made_from, inputs, overwrite) as plot:
        report = evaluate_detector(
            cascade,
            dataset,
            backgrounds=backgrounds,
            min_size=min_size,
            max_size=max_size,
            scale_factor=scale_factor,
            min_score=min_score,
            align_boxes=align_boxes,
            crops=crops,
            threads=threads,
        )
        summary = summarise_detection(report, counts)
        _show(summary if as_json else _detection_rows(summary), as_json)
        plot(report)


@contextmanager
def _plotting(
    folder: Path | None, names: Iterable[str], source: Source, inputs: Iterable[Path], overwrite: bool
) -> Iterator[Callable[[Report], None]]:
    """Reserve the plots' files, and yield a function that saves them. Those of the same model and data are replaced."""
    if folder is None:
        yield lambda _: None
        return

    def plot(report: Report) -> None:
        saved = ", ".join(path.name for path in save_plots(report, folder, source.mark))
        say_aside(f"Wrote {saved} in {folder}")

    read = list(inputs)
    with ExitStack() as stack:
        for path in (folder / name for name in names):
            stack.enter_context(reserved(path, read, overwrite or source.made(path)))
        yield plot


def _landmark_rows(summary: Summary) -> dict[str, object]:
    rows = dict(summary)
    errors = {name: error for name, error in rows.pop("error_per_point").items() if error is not None}
    if len(errors) > _MOST_POINTS_SHOWN:
        ranked = sorted(errors, key=errors.__getitem__)
        for heading, names in {"best points": ranked[:3], "worst points": ranked[:-4:-1]}.items():
            rows[heading] = ", ".join(f"{name}: {errors[name]:.4f}" for name in names)
        return rows
    return rows | {f"error of point {name}": error for name, error in errors.items()}


def _detection_rows(summary: Summary) -> dict[str, object]:
    rows = dict(summary)
    if sampled := rows.pop("photos_sampled", None):
        rows["features_per_window"] = f"{_spelled(rows['features_per_window'])} (on {sampled} of the photos)"
    if mapping := rows.pop("box_mapping", None):
        rows["box mapping"] = "shift {:+.3f}, {:+.3f}; scale {:.3f}, {:.3f}".format(*mapping)
    for point in rows.pop("at_false_positives"):
        # Printed in full, because a threshold that is rounded up would lose a hit.
        threshold = "" if point["threshold"] is None else f" (threshold {point['threshold']})"
        rows[f"recall at {point['false_positives']} false positives"] = f"{point['recall']:.4f}{threshold}"
    return rows


def _show(rows: dict[str, Any], as_json: bool) -> None:
    if as_json:
        say(json.dumps(rows))
        return
    width = max(map(len, rows))
    for name, value in rows.items():
        say(f"{name.replace('_', ' '):<{width}}  {_spelled(value)}")


def _spelled(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return f"{value:,}" if isinstance(value, int) else "-" if value is None else str(value)
