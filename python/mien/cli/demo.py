"""``mien demo``."""

import os
from itertools import count
from pathlib import Path

import typer

from mien._base.extras import import_extra
from mien.cli.outputs import numbered_stem, save_jpeg
lazy from mien.finding.finder import find_faces
lazy from mien.imaging.drawing import draw


def demo() -> None:
    """Mark the face in a sample portrait, and save the picture in this folder."""
    matplotlib = import_extra("matplotlib", "plot", "the demo's portrait")
    portrait = Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")
    faces = find_faces(portrait)
    names = (Path(f"{numbered_stem('mien-demo', number)}.jpg") for number in count(1))
    output = next(name for name in names if not os.path.lexists(name))
    save_jpeg(draw(portrait, faces), output)
    typer.echo(f"Found {len(faces)} face(s) with {faces.points.shape[1]} points each in {portrait.name}")
    typer.echo(f"Saved {typer.format_filename(output.absolute())}")
    typer.echo("Try your own photos: mien detect PHOTO_OR_FOLDER --draw out/")
