"""Lists that give an image's name, a count and that many boxes.

OpenCV's info.dat puts them all on one line. WIDER FACE and FDDB give the name, the count and each box a line.
"""

import math
import os
import re
from collections import Counter
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from mien.formats.labels.draft import Draft
from mien.formats.labels.image_draft import ImageDraft
from mien.formats.labels.problems import LabelError
from mien.formats.labels.text import Numbers, listed_lines, parse_count, parse_flag, read_text, unquoted
from mien.imaging.images import IMAGE_SUFFIXES

_BOX_COLUMNS, _FDDB_COLUMNS, _WIDER_COLUMNS = 4, 6, 10
_WIDER_INVALID_COLUMN = 7
# The suffix shows where a name ends, so that it may hold spaces.
_END_OF_NAME = re.compile(rf'(?:{"|".join(map(re.escape, sorted(IMAGE_SUFFIXES)))})"?(?=\s|$)', re.IGNORECASE)
_NUMBER = re.compile("[-+\N{MINUS SIGN}]?[.,]?[0-9][-+.,0-9eE]*")


class _Row(NamedTuple):
    line: int
    words: list[str]


class _Record(NamedTuple):
    line: int
    name: str
    after_name: list[str]
    rows: list[_Row]

    @property
    def has_row_for_each_box(self) -> bool:
        return not self.after_name and bool(self.rows) and len(self.rows[0].words) == 1


def has_box(line: str) -> bool:
    words = line.split()[-_BOX_COLUMNS:]
    return len(words) == _BOX_COLUMNS and all(map(_NUMBER.fullmatch, words))


def read(path: Path, draft: Draft) -> None:
    text = read_text(path)
    records = _split_records(text, draft)
    if records and not any(record.after_name or record.rows for record in records):
        raise LabelError("lists names but no boxes; a list of images without objects goes in --backgrounds")
    widths = Counter(len(row) for each in records if each.has_row_for_each_box for _, row in each.rows[1:])
    columns = widths.most_common(1)[0][0] if widths else _BOX_COLUMNS
    if columns != _BOX_COLUMNS:
        draft.also_look_in(*_published_image_folders(path))
    numbers = Numbers(text.split())
    for record in records:
        with draft.problems.at(place := draft.place(record.line)):
            rows = _rows(record, columns) if record.has_row_for_each_box else _rows_of_one_line(record)
            image = draft.image_named(record.name, place)
            for line, row in rows:
                with draft.problems.at(draft.place(line)):
                    _add_box(row, columns, numbers, image, draft.place(line))


def _split_records(text: str, draft: Draft) -> list[_Record]:
    records: list[_Record] = []
    for number, line in listed_lines(text):
        words = line.split()
        name_end = _END_OF_NAME.search(line)
        if name_end or not _NUMBER.fullmatch(words[0]):
            end = name_end.end() if name_end else len(words[0])
            records.append(_Record(number, unquoted(line[:end]), line[end:].split(), []))
        elif records:
            records[-1].rows.append(_Row(number, words))
        else:
            draft.problems.add(draft.place(number), f"expected the name of an image, got {line!r:.60}")
    return records


def _published_image_folders(path: Path) -> list[Path]:
    """Return where the images are if the WIDER FACE or FDDB downloads were unpacked side by side."""
    names = [".", "originalPics", "images", "WIDER_train/images", "WIDER_val/images"]
    return [Path(os.path.normpath(path.parent / up / name)) for up in (".", "..") for name in names]


def _rows_of_one_line(record: _Record) -> list[_Row]:
    # OpenCV does not mind where the lines break.
    words = record.after_name + [word for _, row in record.rows for word in row]
    if not words:
        raise LabelError(f"expected a count of boxes after {record.name!r:.100}")
    if (count := parse_count(words[0])) * _BOX_COLUMNS != len(words) - 1:
        raise LabelError(
            f"a count of {count} needs {count * _BOX_COLUMNS} numbers (x, y, width and height for each box), "
            f"got {len(words) - 1}"
        )
    return [_Row(record.line, list(box)) for box in batched(words[1:], _BOX_COLUMNS, strict=True)]


def _rows(record: _Record, columns: int) -> list[_Row]:
    (_, [count_word]), *rows = record.rows
    count = parse_count(count_word)
    # WIDER FACE puts a row of zeros after a count of 0.
    if count == 0 and [row for _, row in rows] == [["0"] * columns]:
        return []
    if count != len(rows):
        raise LabelError(f"the count is {count}, but {len(rows)} lines of numbers follow")
    return rows


def _add_box(row: list[str], columns: int, numbers: Numbers, image: ImageDraft, place: str) -> None:
    if columns not in (_BOX_COLUMNS, _FDDB_COLUMNS, _WIDER_COLUMNS):
        raise LabelError(f"expected 4 numbers (a box), 6 (FDDB) or 10 (WIDER FACE), got {len(row)}")
    if len(row) != columns:
        raise LabelError(f"expected {columns} numbers, as on the other lines, got {len(row)}")
    values = [numbers.parse(word) for word in row]
    box = _around_ellipse(*values[:5]) if columns == _FDDB_COLUMNS else values[:_BOX_COLUMNS]
    if columns == _WIDER_COLUMNS and min(box[2:]) < 0:
        box = [0, 0, 0, 0]  # The published lists have some of these, which are dropped like empty boxes.
    if columns == _WIDER_COLUMNS and parse_flag(row[_WIDER_INVALID_COLUMN]):
        image.add_ignored(box)
    else:
        image.add_object(place, box=box)


def _around_ellipse(major: float, minor: float, angle: float, x: float, y: float) -> list[float]:
    if not (major > 0 and minor > 0 and abs(angle) <= math.tau):
        raise LabelError(
            f"expected an ellipse's two radii and its angle in radians, got {major:g}, {minor:g} and {angle:g}"
        )
    half_width = math.hypot(major * math.cos(angle), minor * math.sin(angle))
    half_height = math.hypot(major * math.sin(angle), minor * math.cos(angle))
    return [x - half_width, y - half_height, 2 * half_width, 2 * half_height]
