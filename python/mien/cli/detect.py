"""``mien detect``."""

import math
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from mien._base.files import check_can_fill, remove_leftovers
from mien.cli.detect_inputs import named_files
from mien.cli.detect_job import Job
from mien.cli.detect_run import run
from mien.cli.options import MaxSize, MinSize, Overwrite, ScaleFactor, Threads
from mien.cli.outputs import reserved
from mien.cli.pictures import Pictures
from mien.cli.records import ResultsFile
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
    overwrite: Overwrite = False,
    ground_truth: Annotated[
        Path | None,
        typer.Option(
            metavar="COCO", help="Write the .json output as a results list with this file's image ids."
        ),
    ] = None,
    category: Annotated[
        str | None, typer.Option(metavar="NAME", help="The ground truth's category, if it has several.")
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
    if (ground_truth and not output) or (category and not ground_truth):
        raise ValueError("--category goes with --ground-truth, and that with --output NAME.json")
    results = ResultsFile(output, finder, ground_truth, category) if output else None
    for folder in filter(None, (draw, crop)):
        check_can_fill(folder)
    pictures = Pictures(draw and draw.resolve(), crop and crop.resolve(), crop_size)
    job = Job(finder, pictures, Path.cwd(), scan_every, scheduler, threads)
    read = chain((Path(name) for name in (detector, landmarker, ground_truth) if name), named_files(inputs))
    with reserved(output, read, overwrite) if output else nullcontext(lambda: None) as check_output:
        succeeded = run(job, inputs, results, check_output)
    # This comes last, because a worker may have been killed in this very run.
    for folder in filter(None, (draw, crop)):
        remove_leftovers(folder)
    raise typer.Exit(0 if succeeded else 1)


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
