"""iBUG .pts files: the points of one object, beside an image of the same name."""

from pathlib import Path

import numpy as np

from mien.formats.labels.draft import Draft
from mien.formats.labels.problems import LabelError
from mien.formats.labels.text import Numbers, filled_lines, parse_count, read_text


def read(path: Path, draft: Draft) -> None:
    read_files([path], path.parent, draft)


def read_files(files: list[Path], root: Path, draft: Draft) -> None:
    for file in files:
        with draft.reading(file):
            points = _read_points(file, draft)
            path = draft.finder.for_label_file(file, draft.layout.image_folders(file, root))
            image = draft.add_image(path, str(file))
            image.add_object(str(file), points=np.subtract(points, draft.options.pts_base))


def _read_points(path: Path, draft: Draft) -> list[tuple[float, float]]:
    text = read_text(path)
    numbers = Numbers(text.split())
    points = []
    declared = None
    for number, line in filled_lines(text.replace("{", " ").replace("}", " ")):
        key, colon, value = line.partition(":")
        with draft.problems.at(f"{path}:{number}"):
            if colon and key.strip().lower() == "n_points":
                declared = parse_count(value.strip())
            elif not colon and not line.startswith("#"):
                points.append((np.nan, np.nan))  # This keeps the count right if the line is wrong.
                points[-1] = numbers.parse_point(line)
    if declared not in (None, len(points)):
        raise LabelError(f"n_points is {declared}, but the file has {len(points)} points")
    if not points:
        raise LabelError("the file has no points")
    return points
