"""``mien data``: convert and inspect labelled datasets."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
lazy from rich.console import Console
lazy from rich.progress import track

from mien._base.files import check_can_fill, remove_leftovers
from mien.cli.gallery import Gallery, Source, Stems
from mien.cli.messages import picture_error, report, say, show_notices
from mien.cli.options import DATA_HELP, Category, Data, ImageFolder, Overwrite, PtsBase, Window, parse_window
from mien.cli.outputs import file_id, files_of, reserved
from mien.errors import DatasetError
lazy from mien.formats.dataset import Dataset, LabelledImage
lazy from mien.formats.labels import check_image_name, check_writable, read_dataset, write_dataset
lazy from mien.imaging.drawing import draw as draw_on

_IGNORED_COLOUR = (255, 82, 82)
_MOST_NAMES_SHOWN = 12


def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", help=DATA_HELP)],
    output: Annotated[Path, typer.Argument(metavar="OUT", help="A .json, .xml, .tps or .csv file.")],
    image_folder: ImageFolder = None,
    category: Category = None,
    pts_base: PtsBase = 1,
    overwrite: Overwrite = False,
) -> None:
    """Write labels in another format. The images stay where they are."""
    check_writable(output)
    if source.suffix.lower() == ".vec":
        raise ValueError(f"{source}: holds pixels, and the other formats can only name image files")
    dataset = read_dataset(source, image_folder=image_folder, category=category, pts_base=pts_base)
    with reserved(output, files_of(dataset), overwrite):
        held = dataset[[_can_name(labelled, output) for labelled in dataset]]
        if len(held):
            show_notices(write_dataset(held, output))
            say(f"Wrote {held.object_count:,} object(s) in {len(held):,} image(s) to {output}")
    raise typer.Exit(0 if len(held) == len(dataset) else 1)


def _can_name(labelled: LabelledImage, output: Path) -> bool:
    try:
        if isinstance(labelled.image, Path):
            check_image_name(labelled.image, output)
    except DatasetError as error:
        report(error)
        return False
    return True


def inspect(
    source: Data,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each image here with its labels.")
    ] = None,
    image_folder: ImageFolder = None,
    category: Category = None,
    pts_base: PtsBase = 1,
    window: Window = None,
    overwrite: Overwrite = False,
) -> None:
    """Check a dataset and count its labels."""
    if draw is not None:
        check_can_fill(draw)
    dataset = read_dataset(
        source, image_folder=image_folder, category=category, pts_base=pts_base, window=parse_window(window)
    )
    for heading, value in _summary(dataset).items():
        say(f"{heading:<17}{value}")
    if draw is not None:
        drawn = _draw_labels(dataset, source.resolve(), draw, overwrite)
        say(f"Drew {drawn:,} image(s) in {draw}")
        raise typer.Exit(0 if drawn == len(dataset) else 1)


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
    if names := list(dataset.point_names):
        shown = names if len(names) <= _MOST_NAMES_SHOWN else [*names[:3], "...", names[-1]]
        weights = np.concatenate([labelled.weights for labelled in dataset])
        summary["points"] = f"{len(names):,} ({', '.join(shown)})"
        summary["missing points"] = f"{(weights == 0).sum():,} of {weights.size:,}"
        summary["uncertain points"] = f"{((weights > 0) & (weights < 1)).sum():,}"
    return summary


def _draw_labels(dataset: Dataset, labels: Path, folder: Path, overwrite: bool) -> int:
    """Return how many images were drawn. The others are reported."""
    remove_leftovers(folder)
    gallery = Gallery(frozenset(map(file_id, files_of(dataset))), overwrite)
    console, drawn = Console(stderr=True), 0
    with closing(Stems(gallery, [(folder, ".jpg")])) as stems:
        shown = track(
            dataset.images, "Drawing", console=console, transient=True, disable=not console.is_terminal
        )
        for index, labelled in enumerate(shown):
            image = labelled.image
            path = image.parent.resolve() / image.name if isinstance(image, Path) else Path(f"sample-{index}")
            source = Source(
                "data inspect", (labels, path), path if isinstance(image, Path) else image.tobytes()
            )
            try:
                background = draw_on(image, labelled.ignored, box_colour=_IGNORED_COLOUR)
                picture = draw_on(
                    background, labelled.boxes, labelled.points if labelled.points.size else None
                )
                gallery.save(picture, folder, stems.choose(path.stem, source), ".jpg", source)
                drawn += 1
            except (ValueError, OSError) as error:
                report(picture_error(path, error))
    return drawn
