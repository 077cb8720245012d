"""YOLO text: a file for each image, with a class and a box's centre and size, as fractions, on each line."""

import os
import re
from contextlib import suppress
from pathlib import Path

from mien.formats.labels.draft import Draft
from mien.formats.labels.image_draft import ImageDraft
from mien.formats.labels.problems import LabelError
from mien.formats.labels.text import Numbers, filled_lines, listed_lines, read_text

_CLASS_LISTS = ("classes.txt", "obj.names", "classes.names")
_CLASS = re.compile(r"([0-9]{1,9})(?:\.0*)?")
_ROW = re.compile(rf"{_CLASS.pattern}(?:\s+[-+.,0-9eE]+){{4,}}")
# A box may reach off its image, but a value beyond this is in pixels or percent.
_LARGEST_FRACTION = 1.5


def label_file(image: Path) -> Path | None:
    """Return the .txt file beside ``image``, or at the same place under labels/ as it has under images/."""
    folders = [image.parent]
    parts = Path(os.path.abspath(image.parent)).parts  # noqa: PTH100 - resolving would leave a linked folder
    if depths := [depth for depth, part in enumerate(parts) if part.lower() in ("images", "jpegimages")]:
        folders += [
            Path(*parts[: depths[-1]], name, *parts[depths[-1] + 1 :]) for name in ("labels", "Labels")
        ]
    names = (folder / f"{image.stem}{suffix}" for folder in folders for suffix in (".txt", ".TXT"))
    return next(filter(os.path.isfile, names), None)


def holds_labels(path: Path) -> bool:
    with suppress(LabelError, StopIteration):
        return bool(_ROW.fullmatch(next(listed_lines(read_text(path)))[1]))
    return False


def read(images: list[Path], text_files: list[Path], root: Path, draft: Draft) -> None:
    """Read the labels of ``images``. Those of ``text_files`` that belong to no image are reported."""
    files = [label_file(image) for image in images]
    class_names = _class_names(root, next(filter(None, files)))
    for path, file in zip(images, files, strict=True):
        image = draft.add_image(path, str(file or root))
        if file is not None:
            with draft.problems.at(str(file)):
                _read_labels(file, image, class_names, draft)
    used = {file.resolve() for file in files if file}
    for file in text_files:
        if file.resolve() not in used and holds_labels(file):
            draft.problems.add(str(file), "no image has the name of this label file")


def _class_names(root: Path, first_labels: Path) -> list[str]:
    # The last two are the top of a dataset laid out as labels/a.txt or labels/train/a.txt.
    for folder in (first_labels.parent, root, *first_labels.parents[1:3]):
        for path in filter(os.path.isfile, (folder / name for name in _CLASS_LISTS)):
            try:
                return [line for _, line in filled_lines(read_text(path))]
            except LabelError as error:
                raise LabelError(f"{path} {error}") from None
    return []


def _read_labels(file: Path, image: ImageDraft, class_names: list[str], draft: Draft) -> None:
    text = read_text(file)
    numbers = Numbers(text.split())
    width, height = image.size or (1, 1)
    for number, line in listed_lines(text):
        with draft.problems.at(place := f"{file}:{number}"):
            label, *words = line.split()
            if len(words) not in (4, 5):
                raise LabelError(
                    f"expected a class, the centre's x and y, a width, a height and perhaps a score, "
                    f"got {line!r:.60}"
                )
            x, y, w, h, *score = map(numbers.parse, words)
            if not all(abs(value) <= _LARGEST_FRACTION for value in (x, y, w, h)):
                raise LabelError(f"expected fractions of the image's size, from 0 to 1, got {line!r:.60}")
            if draft.accepts(_category(label, class_names, draft.options.category)):
                box = ((x - w / 2) * width, (y - h / 2) * height, w * width, h * height)
                image.add_object(place, box=box, score=score[0] if score else None)


def _category(label: str, class_names: list[str], wanted: str | None) -> str:
    """Return the class's name, or its number if it has no name or was asked for by number."""
    if not (match := _CLASS.fullmatch(label)):
        raise LabelError(f"expected a class number, got {label!r:.60}")
    index = int(match[1])
    if class_names and index >= len(class_names):
        raise LabelError(f"class {index} is not among the {len(class_names)} of the class list")
    by_number = not class_names or (wanted == str(index) and wanted not in class_names)
    return str(index) if by_number else class_names[index]
