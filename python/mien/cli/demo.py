"""``mien demo``."""

import os
from pathlib import Path

from mien._base.extras import import_extra
from mien._base.files import writing
from mien.cli.gallery import encode, numbered_paths
from mien.cli.messages import say
lazy from mien.finding.finder import find_faces
lazy from mien.imaging.drawing import draw


def demo() -> None:
    """Mark the face in a sample portrait, and save the picture in this folder."""
    matplotlib = import_extra("matplotlib", "plot", "the demo's portrait")
    portrait = Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")
    faces = find_faces(portrait)
    output = next(path for path in numbered_paths(Path(), "mien-demo", ".jpg") if not os.path.lexists(path))
    with writing(output, replace=False) as file:
        encode(draw(portrait, faces), file)
    say(f"Found {len(faces)} face(s) with {faces.points.shape[1]} points each in {portrait.name}")
    say(f"Saved {output.absolute()}")
    say("Try your own photos: mien detect PHOTO_OR_FOLDER --draw out/")
