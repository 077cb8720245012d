"""The .tps files of tpsDig and geomorph, whose y points up from the bottom of the image."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mien._base.point_names import numbered_names
from mien.errors import DatasetError
from mien.formats.dataset import Doubles, Specimen
from mien.formats.labels.checks import checked_points
from mien.formats.labels.draft import Draft
from mien.formats.labels.export import Export, decimals
from mien.formats.labels.problems import LabelError
from mien.formats.labels.text import Numbers, filled_lines, parse_count, read_text
from mien.imaging.images import image_size

_KEY = re.compile(r"[A-Z][A-Z0-9_]*")
_DECIMALS = 5
_CURVE_KINDS = ("CURVES", "OUTLINES")
_STRUCTURE_KEYS = ("LM", "LM3", "POINTS", "IMAGE", *_CURVE_KINDS)


@dataclass
class _Field:
    """A KEY=value line, and the numbered lines between it and the next one."""

    line: int
    key: str
    value: str
    rows: list[tuple[int, str]] = field(default_factory=list)


def read(path: Path, draft: Draft) -> None:
    # Comments in a Windows code page are common, and only need to come out as they went in.
    records = _split_records(read_text(path, errors="surrogateescape"), draft)
    rows = (row for record in records for each in record for _, row in each.rows)
    numbers = Numbers(word for row in rows for word in row.split())
    for record in records:
        with draft.problems.at(draft.place(record[0].line)):
            _read_record(record, numbers, draft)


def _split_records(text: str, draft: Draft) -> list[list[_Field]]:
    records: list[list[_Field]] = []
    for number, line in filled_lines(text):
        if line.startswith("#"):
            continue
        key, equals, value = line.partition("=")
        key = key.strip().upper() if equals else ""
        if key in ("LM", "LM3"):
            records.append([])
        if not records:
            draft.problems.add(draft.place(number), f"expected LM= to start a record, got {line!r:.60}")
        elif _KEY.fullmatch(key):
            records[-1].append(_Field(number, key, value.strip()))
        else:
            records[-1][-1].rows.append((number, line))
    return records


def _read_record(record: list[_Field], numbers: Numbers, draft: Draft) -> None:
    if record[0].key == "LM3":
        raise LabelError("LM3= holds 3-D landmarks, and only 2-D ones can be placed on an image")
    place = draft.place(record[0].line)
    points = _read_rows(record[0], numbers, draft)
    points[_are_marks(points)] = np.nan
    keys, curves = _read_fields(record[1:], numbers, draft)
    # geomorph writes no IMAGE= line, and names the image in ID=.
    if "IMAGE" not in keys and not (keys.get("ID") and draft.finder.find(keys["ID"]).is_file()):
        raise LabelError("the record has no IMAGE= line, and no ID= that names an image")
    image = draft.image_named(keys.pop("IMAGE") if "IMAGE" in keys else keys["ID"], place)
    height = image.size[1] if image.size else 0
    specimen = Specimen(
        keys, *(tuple(checked_points(_flip(c, height))[0] for c in curves[kind]) for kind in _CURVE_KINDS)
    )
    if len(points) or specimen:
        image.add_object(place, points=_flip(points, height), specimen=specimen)


def _read_fields(
    fields: list[_Field], numbers: Numbers, draft: Draft
) -> tuple[dict[str, str], dict[str, list[Doubles]]]:
    keys: dict[str, str] = {}
    curves: dict[str, list[Doubles]] = {kind: [] for kind in _CURVE_KINDS}
    kind = _CURVE_KINDS[0]
    for each in fields:
        if each.key == "POINTS":
            curves[kind].append(_read_rows(each, numbers, draft))
            continue
        if each.rows:
            number, row = each.rows[0]
            draft.problems.add(draft.place(number), f"expected KEY=value, got {row!r:.60}")
        if each.key in keys:
            draft.problems.add(draft.place(each.line), f"the record has a second {each.key}= line")
        keys[each.key] = each.value
        kind = each.key if each.key in _CURVE_KINDS else kind
    for kind, found in curves.items():
        if (declared := parse_count(keys.pop(kind, "0"))) != len(found):
            raise LabelError(f"expected {declared} {kind.lower()}, got {len(found)} POINTS= blocks")
    return keys, curves


def _read_rows(block: _Field, numbers: Numbers, draft: Draft) -> Doubles:
    if parse_count(block.value) != len(block.rows):
        raise LabelError(f"{block.key}={block.value} is followed by {len(block.rows)} lines of coordinates")
    points = np.full((len(block.rows), 2), np.nan)
    for index, (number, row) in enumerate(block.rows):
        with draft.problems.at(draft.place(number)):
            points[index] = numbers.parse_point(row)
    return points


def _are_marks(points: Doubles) -> NDArray[np.bool_]:
    """Say which points stand for missing ones: tpsDig's -1 -1, also if it was scaled, and the likes of -999."""
    is_whole, is_repeated = points == points.round(), points == points[:, ::-1]
    return np.asarray(((points < 0) & (is_whole | is_repeated)).any(axis=1))


def _unlike_marks(points: Doubles) -> Doubles:
    """Change the last decimal of any real point that would be read as a missing one."""
    while (marks := _are_marks(points := points.round(_DECIMALS))).any():
        points[marks] -= (points[marks] < 0) * [1, 2] / 10**_DECIMALS
    return points


def _flip(points: Doubles, height: int) -> Doubles:
    return np.column_stack([points[:, 0], height - points[:, 1]])


def write(export: Export) -> Iterator[str]:
    if not export.point_names:
        raise DatasetError("a .tps file holds only points, and these labels have none")
    record_count = outside_count = 0
    empty_images = []
    for labelled in export.images:
        name = export.image_name(labelled)
        if not len(labelled.points):
            empty_images.append(name)
            continue
        height = image_size(labelled.image)[1]
        for each in export.objects(labelled):
            points = _flip(np.where(each.weights[:, np.newaxis] > 0, decimals(each.points), np.nan), height)
            outside_count += int((points < 0).any(axis=1).sum())
            lines = [*_block("LM", _unlike_marks(points)), *_curve_lines(each.specimen, height)]
            lines += map(export.destination.checked, _key_lines(each.specimen, name, record_count))
            record_count += 1
            yield "".join(f"{line}\n" for line in lines)
    if empty_images:
        export.notices.append(
            f"geomorph refuses a record without landmarks, so {len(empty_images):,} image(s) without objects "
            f"are left out, such as {empty_images[0]!r}"
        )
    if outside_count:
        export.notices.append(
            f"{outside_count:,} point(s) lie left of or below their image, and so have a negative coordinate; "
            "mien reads them back, but a program that takes all such points for missing will not"
        )
    names = export.point_names
    if tuple(names) != numbered_names(len(names)):
        export.notices.append(".tps cannot hold point names: only their order is kept")


def _block(key: str, points: ArrayLike) -> list[str]:
    rows = np.asarray(points).tolist()
    return [
        f"{key}={len(rows)}",
        *("NA NA" if np.isnan(x) else f"{x:.{_DECIMALS}f} {y:.{_DECIMALS}f}" for x, y in rows),
    ]


def _curve_lines(specimen: Specimen, height: int) -> list[str]:
    lines = []
    for kind, curves in zip(_CURVE_KINDS, (specimen.curves, specimen.outlines), strict=True):
        if curves:
            lines.append(f"{kind}={len(curves)}")
        for curve in curves:
            lines += _block("POINTS", _flip(decimals(curve), height))
    return lines


def _key_lines(specimen: Specimen, image_name: str, record_number: int) -> list[str]:
    # Other programs tell specimens apart by ID, so a record that has none gets its number.
    keys = {"ID": str(record_number)} | specimen.keys
    for key in keys:
        if key in _STRUCTURE_KEYS or not _KEY.fullmatch(key):
            raise DatasetError(f"{key!r} cannot be a key of a .tps record")
    image = {"IMAGE": f"./{image_name}" if image_name[0].isspace() else image_name}
    # geomorph takes the first line that has a key's letters anywhere in it, as VIDEO.jpg has those of ID.
    ordered = keys | image if any(key in image_name for key in keys) else image | keys
    return [f"{key}={value}" for key, value in ordered.items()]
