"""Noticing that a folder holds a dataset's training, validation and test parts, which must not be merged."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mien._base.folders import walk_files
from mien.formats.labels.layout import is_half_of_dataset, siblings
from mien.formats.labels.problems import LabelError
from mien.formats.labels.text import read_text
from mien.imaging.images import IMAGE_SUFFIXES

YAML_SUFFIXES = (".yaml", ".yml")
VOC_LISTS = "imagesets"
_SPLIT_WORD = re.compile(
    r"(?:(?P<train>train(?:ing|val)?)|(?P<val>val(?:id|idate|idation)?|dev|eval(?:uation)?)"
    r"|(?P<test>test(?:ing)?|holdout))(?:set|data|images|imgs)?"
)
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_YAML_SPLIT = re.compile(r"^(train|val|test)\s*:[ \t]*([^\s#][^#\r\n]*)", re.MULTILINE)


def check_single_split(root: Path, files: list[Path]) -> None:
    """Raise `LabelError` if ``files``, all that lie below ``root``, belong to more than one part."""
    for found in (_split_folders(root, files), _split_lists(root, files), _declared_splits(files)):
        parts = dict(found)
        if len(set(parts.values())) > 1:
            listed = ", ".join(list(parts)[:6])
            raise LabelError(
                f"has separate parts for training, validation or testing, which would be merged; name one: {listed}"
            )


def _split_of(name: str) -> str | None:
    """Return "train", "val" or "test" for a name such as valid, train2017, WIDER_val or TestSet."""
    matches = (_SPLIT_WORD.fullmatch(word.lower()) for word in _WORD.findall(name))
    return next((match.lastgroup for match in matches if match), None)


def _split_folders(root: Path, files: list[Path]) -> Iterator[tuple[str, str]]:
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    for folder in dict.fromkeys(file.parent for file in images or files):
        inner = folder.relative_to(root)
        # The innermost name decides, as in train_test_split/test.
        for each in (inner, *inner.parents):
            if split := _split_of(each.name):
                yield str(root / each), split
                break


def _split_lists(root: Path, files: list[Path]) -> Iterator[tuple[str, str]]:
    """Yield lists such as Darknet's train.txt and PASCAL VOC's ImageSets/Main/val.txt, the plainest names first."""
    image_stems = {file.stem for file in files if file.suffix.lower() in IMAGE_SUFFIXES}
    lists = [file for file in files if file.suffix.lower() == ".txt" and file.stem not in image_stems]
    if is_half_of_dataset(root):
        lists += [file for folder in siblings(root, [VOC_LISTS]) for file in walk_files(folder, [".txt"])]
    for file in sorted(lists, key=lambda file: (file.parent.name != "Main", not file.stem.isalpha())):
        if (split := _split_of(file.stem)) and file.stat().st_size:
            yield str(file), split


def _declared_splits(files: list[Path]) -> Iterator[tuple[str, str]]:
    """Yield the parts that YOLO's data.yaml names, whatever their folders are called."""
    for file in files:
        if file.suffix.lower() in YAML_SUFFIXES:
            with suppress(LabelError):
                for split, value in _YAML_SPLIT.findall(read_text(file)):
                    yield f"{value.strip():.200} (in {file.name})", split
