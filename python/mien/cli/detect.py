"""``mien detect``."""

import math
from pathlib import Path
from typing import Annotated

import typer

from mien._base.files import check_can_fill
from mien.cli.detect_job import Job
from mien.cli.detect_run import run
from mien.cli.options import MaxSize, MinSize, ScaleFactor, Threads
from mien.cli.outputs import check_not_input
from mien.cli.pictures import Pictures
from mien.cli.records import check_output
from mien.finding.finder import Finder
from mien.finding.tracking import SCAN_EVERY


def detect(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Photos, videos, folders or glob patterns.")
    ],
    detector: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="A .mien or OpenCV .xml cascade, or 'none' for the whole image. The bundled one by default.",
        ),
    ] = None,
    landmarker: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="A .mien or dlib .dat model, 'bundled' for 68 face points, or 'none'. "
            "By default the bundled one, unless --detector is given.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="Write .jsonl, .json (COCO), .xml (imglab), .tps or .csv instead; for videos, .jsonl. "
            "If the run is cut short, the same command goes on with it.",
        ),
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each photo or video here with its results.")
    ] = None,
    crop: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each face of a photo here, upright.")
    ] = None,
    crop_size: Annotated[int, typer.Option(min=1, help="The width and height of a crop.")] = 112,
    min_size: MinSize = None,
    max_size: MaxSize = None,
    scale_factor: ScaleFactor = None,
    min_score: Annotated[float | None, typer.Option(help="The lowest score to keep.")] = None,
    angles: Annotated[
        str | None, typer.Option(metavar="DEGREES", help="The rolls to search at, such as -30,0,30.")
    ] = None,
    box_style: Annotated[
        str | None, typer.Option(help="Whose face boxes the detector draws: wider, opencv, dlib or 300w.")
    ] = None,
    scan_every: Annotated[
        int, typer.Option(min=1, metavar="FRAMES", help="How often a video is searched for new faces.")
    ] = SCAN_EVERY,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Do photos on the workers of this Dask scheduler.")
    ] = None,
    threads: Threads = None,
) -> None:
    """Find faces or other objects, and their points. Prints a JSON line for each photo or frame."""
    landmarker = landmarker or ("bundled" if detector is None else "none")
    if landmarker.lower() == "none" == (detector or "").lower():
        raise ValueError("with --detector none, give a --landmarker")
    finder = Finder.of(
        detector,
        landmarker,
        min_size=min_size,
        max_size=max_size,
        scale_factor=scale_factor,
        min_score=min_score,
        angles=_parse_angles(angles),
        box_style=box_style,
    )
    if output:
        check_output(output, finder)
        for model in filter(None, (detector, landmarker)):
            check_not_input(output, Path(model))
    for folder in filter(None, (draw, crop)):
        check_can_fill(folder)
    pictures = Pictures(draw and draw.resolve(), crop and crop.resolve(), crop_size)
    job = Job(finder, pictures, Path.cwd(), scan_every)
    raise typer.Exit(0 if run(job, inputs, output, scheduler, threads) else 1)


def _parse_angles(text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        angles = [float(word) for word in text.split(",")]
    except ValueError:
        angles = [math.nan]
    if not all(map(math.isfinite, angles)):
        raise ValueError(f"--angles takes degrees with commas between them, such as -30,0,30, got {text!r}")
    return angles
