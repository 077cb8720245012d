"""Options that several commands take."""

import re
from pathlib import Path
from typing import Annotated

import typer

MinSize = Annotated[float | None, typer.Option(help="The narrowest box to find.")]
MaxSize = Annotated[float | None, typer.Option(help="The widest box to find.")]
ScaleFactor = Annotated[float | None, typer.Option(help="The ratio of one size to the next.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace an output that exists. Inputs never are.")
]
Threads = Annotated[int | None, typer.Option(min=1, help="All cores by default.")]

DATA_HELP = (
    "A label file (COCO, imglab, VOC, LabelMe, .tps, .csv, info.dat, .vec, WIDER, FDDB) "
    "or a folder (.pts, VOC, YOLO, LabelMe, crops)."
)
Data = Annotated[Path, typer.Argument(metavar="DATA", help=DATA_HELP)]
Window = Annotated[str | None, typer.Option(metavar="WxH", help="The size of the samples in a .vec file.")]
ImageFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where image paths start, if not beside the labels.")
]
Category = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The kind of object to keep, if there are several; '*' for all as one."
    ),
]
PtsBase = Annotated[int, typer.Option(min=0, max=1, help="The coordinate of the first pixel in .pts files.")]


def parse_window(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9][0-9]{0,8})[xX]([1-9][0-9]{0,8})", text)):
        raise ValueError(f"--window takes a width and a height such as 24x24, got {text!r}")
    return int(match[1]), int(match[2])


def parse_counts(text: str, option: str) -> list[int]:
    words = text.replace(",", " ").split()
    if not all(map(str.isdecimal, words)):
        raise ValueError(f"{option} takes whole numbers such as 2,10,25, got {text!r}")
    return [int(word) for word in words]
