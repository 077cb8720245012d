"""CSV, with a row for each object or for each point."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from mien.formats.dataset import LabelledObject
from mien.formats.labels import csv_columns
from mien.formats.labels.categories import EVERY
from mien.formats.labels.draft import Draft
from mien.formats.labels.export import Export, Feature, ignored_regions, spelled
from mien.formats.labels.image_draft import ImageDraft
from mien.formats.labels.problems import LabelError
from mien.formats.labels.text import Numbers, is_missing, parse_flag, read_text

_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 50
_EXPONENT = re.compile(r"[-+.,0-9]+[eE][-+]?[0-9]+")
_BOX_HEADINGS = ("left", "top", "width", "height")


class _Header(NamedTuple):
    line: int
    cells: list[str]
    delimiter: str
    image_column: int


class _Row(NamedTuple):
    place: str
    cells: list[str]
    columns: csv_columns.Columns
    numbers: Numbers

    def text(self, role: str) -> str:
        return self.cells[self.columns.roles[role]] if role in self.columns.roles else ""

    def number(self, role: str) -> float:
        return self.numbers.parse(self.text(role))

    def name(self, role: str) -> str:
        # A column of whole numbers that has gaps comes out of pandas as 1.0, 2.0 and so on.
        name = self.text(role)
        return name[:-2] if name.endswith(".0") and name[:-2].isdecimal() else name

    def box(self) -> list[float] | None:
        if all(is_missing(self.cells[index]) for index in self.columns.box):
            return None
        x, y, width, height = (self.numbers.parse(self.cells[index]) for index in self.columns.box)
        if self.columns.box_layout == "corners":
            return [x, y, width - x, height - y]
        if self.columns.box_layout == "centre":
            return [x - width / 2, y - height / 2, width, height]
        return [x, y, width, height]

    def points(self) -> list[tuple[float, float, float]]:
        """Return the x, y and weight of each point in the row."""
        found = []
        for fields in self.columns.points.values():
            cells = {field: self.cells[index] for field, index in fields.items()}
            weight = self.numbers.parse(cells.get("weight", ""))
            if self._is_hidden(cells.get("visible", "")):
                weight = 0
            x, y = self.numbers.parse(cells["x"]), self.numbers.parse(cells["y"])
            found.append((x, y, 1 if math.isnan(weight) else weight))
        return found

    def _is_hidden(self, word: str) -> bool:
        if is_missing(word):
            return False
        return not parse_flag(word) if word.isalpha() else self.numbers.parse(word) == 0


def read(path: Path, draft: Draft) -> None:
    text = read_text(path)
    header_line, header, delimiter, image_column = _find_header(text)
    with draft.problems.at(draft.place(header_line)):
        columns = csv_columns.parse_header(header, image_column)
        body = [
            (line, cells) for line, cells in _rows(text, delimiter) if line > header_line and cells != header
        ]
        rows = list(_complete_rows(body, len(header), columns, draft))
        _read_rows(rows, columns, draft)
        _report_unused_text(header, rows, columns, draft)


def _report_unused_text(
    header: list[str], rows: list[_Row], columns: csv_columns.Columns, draft: Draft
) -> None:
    """Name each column without a meaning whose words differ between rows, and so could be classes."""
    lacks_classes = bool(columns.box) and not columns.points and "category" not in columns.roles
    described = []
    for index in sorted({*range(len(header))} - {*columns.numeric, *columns.roles.values()}):
        cells = [(row.text("image"), row.cells[index]) for row in rows if index < len(row.cells)]
        distinct = dict.fromkeys(cell for _, cell in cells)
        if len(distinct) > 1 and (words := [cell for cell in distinct if _is_text(cell)]):
            listed = ", ".join(f"{word!r:.30}" for word in words[:3])
            described.append(f"column {header[index]!r:.60} ({listed})")
            if lacks_classes and draft.options.category != EVERY and _look_like_classes(cells):
                raise LabelError(
                    f'{described[-1]} looks like classes; call it "class" to tell them apart, '
                    f"or give {EVERY!r} as --category or category= to take all rows as one"
                )
    if described:
        draft.notes.append(
            f"the text in {', '.join(described):.300} is not used, so all rows are taken alike; "
            'if a column holds the classes, call it "class"'
        )


def _look_like_classes(cells: list[tuple[str, str]]) -> bool:
    """Take each row's image and cell. Remarks have gaps, ids have digits, and a photo's own facts never vary in it."""
    are_words = all(_is_text(cell) and not any(map(str.isdigit, cell)) for _, cell in cells)
    return are_words and len(set(cells)) > len({image for image, _ in cells})


def _is_text(cell: str) -> bool:
    return not is_missing(cell) and any(letter.isalpha() for letter in cell) and not _EXPONENT.fullmatch(cell)


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, after the number of its first line."""
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise LabelError(f"the row on line {line} is not valid CSV: {error}") from None


def _find_header(text: str) -> _Header:
    candidates = []
    for delimiter in _DELIMITERS:
        rows = []
        with suppress(LabelError):  # With the wrong delimiter, a row can be one overlong cell.
            for row in islice(_rows(text, delimiter), _MOST_TITLE_ROWS):
                rows.append(row)
        for (line, cells), (_, below) in pairwise([*rows, (0, [])]):
            if (image_column := csv_columns.image_column(cells, below)) is not None:
                candidates.append(_Header(line, cells, delimiter, image_column))
    if not candidates:
        raise LabelError('found no header row: one column must be called "image", "file" or "path"')
    for candidate in candidates:
        with suppress(LabelError):  # A title row can also have a cell such as "File:".
            csv_columns.parse_header(candidate.cells, candidate.image_column)
            return candidate
    # None will do, so pick the likeliest for the message that says why.
    return max(candidates, key=lambda candidate: sum(map(bool, candidate.cells)))


def _complete_rows(
    body: list[tuple[int, list[str]]], width: int, columns: csv_columns.Columns, draft: Draft
) -> Iterator[_Row]:
    numeric = columns.numeric
    numbers = Numbers(cell for _, cells in body for index, cell in enumerate(cells) if index in numeric)
    needed = max(*numeric, *columns.roles.values()) + 1
    for line, cells in body:
        if len(cells) == 1 and cells[0].startswith("#"):
            continue
        if any(cells[width:]) or len(cells) < needed:
            hint = "; put quotes around decimal commas" if len(cells) > width else ""
            draft.problems.add(draft.place(line), f"expected {width} cells, got {len(cells)}{hint}")
        else:
            yield _Row(draft.place(line), cells, columns, numbers)


def _read_rows(rows: list[_Row], columns: csv_columns.Columns, draft: Draft) -> None:
    if not columns.has_row_per_point:
        draft.point_names = list(columns.points)
    coordinates = columns.coordinates
    has_categories = len({row.name("category") for row in rows} - {""}) > 1
    objects: dict[tuple[int, str], tuple[ImageDraft, list[_Row]]] = {}
    for row in rows:
        with draft.problems.at(row.place):
            image = draft.image_named(row.text("image"), row.place)
            image.check_declared_size(row.number("image_width"), row.number("image_height"))
            if not any(row.cells[index] for index in coordinates) and not _is_blank_point(row):
                continue
            if has_categories and not row.name("category") and draft.options.category != EVERY:
                raise LabelError("the row has no class, though the table has several")
            if row.name("category") and not draft.categories.accepts(row.name("category")):
                continue
            if (is_crowd := parse_flag(row.text("crowd"))) or parse_flag(row.text("ignore")):
                image.add_ignored(row.box(), is_crowd=is_crowd)
            elif columns.has_row_per_point:
                objects.setdefault((id(image), row.name("object")), (image, []))[1].append(row)
            else:
                _add_object(image, [row], draft)
    for image, group in objects.values():
        with draft.problems.at(group[0].place):
            _add_object(image, group, draft)


def _is_blank_point(row: _Row) -> bool:
    """Whether a row without coordinates is a missing point, rather than an image without objects."""
    columns = row.columns
    return columns.has_row_per_point and ("point" not in columns.roles or bool(row.text("point")))


def _add_object(image: ImageDraft, rows: list[_Row], draft: Draft) -> None:
    first = rows[0]
    has_names = first.columns.has_row_per_point and "point" in first.columns.roles
    points: list[tuple[float, float, float]] = []
    problem_count = len(draft.problems)
    for row in rows:
        with draft.problems.at(row.place):
            if has_names and not row.text("point"):
                raise LabelError("the point has no name")
            if row is not first and row.box() not in (None, first.box()):
                raise LabelError(
                    'the box differs from the first row\'s; tell objects apart in an "object" column'
                )
            points += row.points()
    if len(draft.problems) == problem_count:
        image.add_object(
            first.place,
            box=first.box(),
            points=[(x, y) for x, y, _ in points],
            weights=[weight for _, _, weight in points],
            names=[row.name("point") for row in rows] if has_names else None,
            score=None if is_missing(first.text("score")) else first.number("score"),
        )


def write(export: Export) -> Iterator[str]:
    names = [export.destination.checked(name) for name in export.point_names]
    if csv_columns.point_order(names) != names:
        export.notices.append(
            ".csv orders numbered points by their numbers, so they will be read in another order"
        )
    has_weights = Feature.WEIGHTS in export.features
    header = ["image"]
    if export.has_boxes or Feature.IGNORED in export.features or not names:
        header += _BOX_HEADINGS
    optional = {"score": Feature.SCORES, "ignore": Feature.IGNORED, "iscrowd": Feature.CROWDS}
    header += [heading for heading, feature in optional.items() if feature in export.features]
    fields = ("x", "y", "weight") if has_weights else ("x", "y")
    point_headings = [[f"{csv_columns.guarded(name)}_{field}" for field in fields] for name in names]
    header += [heading for headings in point_headings for heading in headings]
    yield _csv_text([header])
    for labelled in export.images:
        name = export.image_name(labelled)
        rows = [_object_cells(each, point_headings) for each in export.objects(labelled)]
        for box, is_crowd in ignored_regions(labelled):
            rows.append(
                dict(zip(_BOX_HEADINGS, spelled(box), strict=True), ignore="1", iscrowd=f"{is_crowd:d}")
            )
        # "./" keeps a spreadsheet from running the name, and it is still the same path to any program.
        image_cell = {"image": f"./{name}" if csv_columns.needs_guard(name) else name}
        filled = (image_cell | row for row in rows or [{}])
        yield _csv_text([row.get(heading, "") for heading in header] for row in filled)


def _csv_text(rows: Iterable[list[str]]) -> str:
    output = io.StringIO()
    csv.writer(output).writerows(rows)
    return output.getvalue()


def _object_cells(each: LabelledObject, point_headings: list[list[str]]) -> dict[str, str]:
    cells = {} if each.box is None else dict(zip(_BOX_HEADINGS, spelled(each.box), strict=True))
    if each.score is not None:
        cells["score"] = str(each.score)
    xs, ys = spelled(each.points[:, 0]), spelled(each.points[:, 1])
    for headings, x, y, weight in zip(point_headings, xs, ys, spelled(each.weights), strict=True):
        cells.update(zip(headings, ("NA", "NA", weight) if weight == "0" else (x, y, weight), strict=False))
    return cells
