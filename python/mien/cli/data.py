"""``mien data``: convert and inspect labelled datasets."""

from pathlib import Path
from typing import Annotated

import typer
lazy import numpy as np
lazy from rich.console import Console
lazy from rich.progress import track

from mien.cli.messages import show_notices
from mien.cli.options import SOURCE_HELP, Category, ImageFolder, PtsBase, Source, Window, parse_window
from mien.cli.outputs import check_not_input, output_paths
lazy from mien._base.files import replacing
lazy from mien.formats.dataset import Dataset
lazy from mien.formats.labels import check_writable, read_dataset, write_dataset
lazy from mien.imaging.drawing import draw

_IGNORED_COLOUR = (255, 82, 82)
_MOST_NAMES_SHOWN = 12


def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", help=SOURCE_HELP)],
    output: Annotated[Path, typer.Argument(metavar="OUT", help="A .json, .xml, .tps or .csv file.")],
    image_folder: ImageFolder = None,
    category: Category = None,
    pts_base: PtsBase = 1,
) -> None:
    """Write labels in another format. The images stay where they are."""
    check_writable(output)
    check_not_input(output, source)
    if source.suffix.lower() == ".vec":
        raise ValueError(f"{source}: holds pixels, and the other formats can only name image files")
    dataset = read_dataset(source, image_folder=image_folder, category=category, pts_base=pts_base)
    show_notices(write_dataset(dataset, output))
    counts = f"{dataset.object_count:,} object(s) in {len(dataset):,} image(s)"
    typer.echo(f"Wrote {counts} to {typer.format_filename(output)}")


def inspect(
    source: Source,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each image here with its labels.")
    ] = None,
    image_folder: ImageFolder = None,
    category: Category = None,
    pts_base: PtsBase = 1,
    window: Window = None,
) -> None:
    """Check a dataset and count its labels."""
    dataset = read_dataset(
        source, image_folder=image_folder, category=category, pts_base=pts_base, window=parse_window(window)
    )
    for heading, value in _summary(dataset).items():
        typer.echo(f"{heading:<17}{value}")
    if draw is not None:
        _draw_labels(dataset, draw)
        typer.echo(f"Drew {len(dataset):,} image(s) in {typer.format_filename(draw)}")


def _summary(dataset: Dataset) -> dict[str, str]:
    empty_count = sum(not len(labelled.points) for labelled in dataset)
    summary = {
        "images": f"{len(dataset):,} ({empty_count:,} without objects)",
        "objects": f"{dataset.object_count:,}",
        "boxes": "none: the whole image is used",
        "ignored regions": f"{sum(len(labelled.ignored) for labelled in dataset):,}",
        "points": "none",
    }
    if dataset.has_boxes:
        widths = np.concatenate([labelled.object_boxes()[:, 2] for labelled in dataset])
        summary["boxes"] = f"{widths.min():.0f} to {widths.max():.0f} px wide, median {np.median(widths):.0f}"
    if names := [name if name.isprintable() else repr(name) for name in dataset.point_names]:
        shown = names if len(names) <= _MOST_NAMES_SHOWN else [*names[:3], "...", names[-1]]
        weights = np.concatenate([labelled.weights for labelled in dataset])
        summary["points"] = f"{len(names):,} ({', '.join(shown)})"
        summary["missing points"] = f"{(weights == 0).sum():,} of {weights.size:,}"
        summary["uncertain points"] = f"{((weights > 0) & (weights < 1)).sum():,}"
    return summary


def _draw_labels(dataset: Dataset, folder: Path) -> None:
    names = [
        labelled.image if isinstance(labelled.image, Path) else Path(f"sample-{index}")
        for index, labelled in enumerate(dataset)
    ]
    outputs = output_paths(names, folder)
    console = Console(stderr=True)
    pairs = list(zip(dataset, outputs, strict=True))
    for labelled, output in track(
        pairs, "Drawing", console=console, transient=True, disable=not console.is_terminal
    ):
        background = draw(labelled.image, labelled.ignored, box_colour=_IGNORED_COLOUR)
        points = labelled.points if labelled.points.size else None
        with replacing(output) as scratch:
            draw(background, labelled.boxes, points).save(scratch, "JPEG", quality=92)
