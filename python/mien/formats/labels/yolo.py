"""YOLO text: a file for each image, with a class and a box or a polygon, in fractions, on each line."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mien.formats.dataset import box_around
from mien.formats.labels.draft import Draft
from mien.formats.labels.image_draft import ImageDraft
from mien.formats.labels.layout import parent_of
from mien.formats.labels.problems import LabelError
from mien.formats.labels.splits import YAML_SUFFIXES
from mien.formats.labels.text import Numbers, filled_lines, listed_lines, read_bytes, read_text

_CLASS_LISTS = ("classes.txt", "obj.names", "classes.names")
_CLASS = re.compile(r"([0-9]{1,9})(?:\.0*)?")
_ROW = re.compile(rf"{_CLASS.pattern}(?:\s+[-+.,0-9eE]+){{4,}}")
# A box may reach off its image, but a value beyond this is in pixels or percent.
_LARGEST_FRACTION = 1.5
_BOX_VALUES, _SCORED_BOX_VALUES = 4, 5
_VISIBILITIES = (0, 1, 2)
# Keypoints lie within this many box sizes of their box's centre, and span at least this share of its size.
_KEYPOINT_REACH, _KEYPOINT_SPAN = 0.55, 0.4


class _Line(NamedTuple):
    image: ImageDraft
    place: str
    label: str
    values: list[float]


def holds_labels(path: Path) -> bool:
    with suppress(LabelError, StopIteration):
        return bool(_ROW.fullmatch(next(listed_lines(read_text(path)))[1]))
    return False


def read(images: list[Path], text_files: list[Path], root: Path, draft: Draft) -> None:
    """Read the labels of ``images``. Those of ``text_files`` that belong to no image are reported."""
    files = [draft.layout.label_file(image, ".txt") for image in images]
    first_file = next(filter(None, files))
    # The last two are the top of a dataset laid out as labels/a.txt or labels/train/a.txt.
    folders = [first_file.parent, root, parent_of(first_file.parent), parent_of(parent_of(first_file.parent))]
    class_names = _class_names(folders, draft)
    lines: list[_Line] = []
    for path, file in zip(images, files, strict=True):
        image = draft.add_image(path, str(file or root))
        if file is not None:
            with draft.reading(file):
                lines += _read_lines(file, image, draft)
    if _hold_keypoints([line.values for line in lines], folders):
        raise LabelError("has YOLO labels with keypoints, which are not read; convert them to COCO")
    for line in lines:
        with draft.problems.at(line.place):
            _add_object(line, class_names, draft)
    used = {file.resolve() for file in files if file}
    for file in text_files:
        if file.resolve() not in used and holds_labels(file):
            draft.problems.add(str(file), "no image has the name of this label file")


def _class_names(folders: list[Path], draft: Draft) -> list[str]:
    for folder in folders:
        for path in filter(os.path.isfile, (folder / name for name in _CLASS_LISTS)):
            draft.sources.append(path)
            try:
                return [line for _, line in filled_lines(read_text(path))]
            except LabelError as error:
                raise LabelError(f"{path} {error}") from None
    return []


def _read_lines(file: Path, image: ImageDraft, draft: Draft) -> list[_Line]:
    text = read_text(file)
    numbers = Numbers(text.split())
    lines = []
    for number, line in listed_lines(text):
        with draft.problems.at(place := f"{file}:{number}"):
            label, *words = line.split()
            lines.append(_Line(image, place, label, [numbers.parse(word) for word in words]))
    return lines


def _hold_keypoints(rows: list[list[float]], folders: list[Path]) -> bool:
    """Tell a box that is followed by keypoints from a polygon, which can have as many numbers."""
    long_rows = [row for row in rows if len(row) > _SCORED_BOX_VALUES]
    if len({len(row) for row in long_rows}) != 1:
        return False
    settings = (file for folder in folders for suffix in YAML_SUFFIXES for file in folder.glob(f"*{suffix}"))
    if any(b"\nkpt_shape" in b"\n" + read_bytes(file) for file in settings if file.is_file()):
        return True
    return sum(map(_looks_like_keypoints, long_rows)) > len(long_rows) / 2


def _looks_like_keypoints(row: list[float]) -> bool:
    centre, size, rest = np.split(np.nan_to_num(row).clip(-9, 9), [2, _BOX_VALUES])
    if len(rest) % 3 == 0 and np.isin(rest[2::3], _VISIBILITIES).all():
        return True
    # A keypoint is an x, a y and perhaps a visibility, and a score may follow the last one.
    for width in (2, 3):
        points = rest[: len(rest) // width * width].reshape(-1, width)[:, :2]
        points = points[points.any(axis=1)]
        is_inside = (abs(points - centre) <= _KEYPOINT_REACH * size).all()
        if len(points) and is_inside and (np.ptp(points, axis=0) >= _KEYPOINT_SPAN * size).any():
            return True
    return False


def _add_object(line: _Line, class_names: list[str], draft: Draft) -> None:
    values, score = line.values, None
    if len(values) == _SCORED_BOX_VALUES:
        *values, score = values
    if len(values) < _BOX_VALUES or len(values) % 2:
        raise LabelError(
            "expected a class, and then the centre's x and y, a width, a height and perhaps a score, "
            f"or the x and y of each corner of a polygon; got {len(line.values)} numbers after the class"
        )
    if wrong := [value for value in values if not abs(value) <= _LARGEST_FRACTION]:
        raise LabelError(f"expected fractions of the image's size, from 0 to 1, got {wrong[0]:g}")
    if draft.categories.accepts(_category(line.label, class_names, draft.options.category)):
        pairs = np.reshape(values, (-1, 2))
        if len(values) == _BOX_VALUES:
            centre, size = pairs
            box = np.append(centre - size / 2, size)
        else:
            box = box_around(pairs)
        line.image.add_object(line.place, box=box * np.tile(line.image.size or (1, 1), 2), score=score)


def _category(label: str, class_names: list[str], wanted: str | None) -> str:
    """Return the class's name, or its number if it has no name or was asked for by number."""
    if not (match := _CLASS.fullmatch(label)):
        raise LabelError(f"expected a class number, got {label!r:.60}")
    index = int(match[1])
    if class_names and index >= len(class_names):
        raise LabelError(f"class {index} is not among the {len(class_names)} of the class list")
    by_number = not class_names or (wanted == str(index) and wanted not in class_names)
    return str(index) if by_number else class_names[index]
