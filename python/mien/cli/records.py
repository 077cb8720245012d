"""What ``mien detect`` found in one image or frame, and the files that hold such records."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mien._base.files import check_can_write, write_pieces
from mien.finding.finder import Finder
from mien.finding.results import Faces
lazy from mien.formats.dataset import LabelledImage
lazy from mien.formats.labels import WRITABLE_SUFFIXES, write_labels

_JSON_LINES = ".jsonl"
_DIGITS = {"boxes": 2, "scores": 4, "points": 2, "confidences": 4, "angles": 2}


class Record(NamedTuple):
    path: Path
    faces: Faces
    pictures: dict[str, Any]
    """The names of the drawing and the crops, if any were asked for."""
    moment: dict[str, Any]
    """Of a video's frame, its ``frame``, ``time`` and ``ids``. Empty for a photo."""


def face_fields(faces: Faces, finder: Finder) -> dict[str, Any]:
    """Return the lists of a JSON line. Those that no model gave are empty."""
    absent: tuple[str, ...] = () if finder.detector else ("scores", "angles")
    absent += () if finder.landmarker else ("points", "confidences")
    return {
        name: [] if name in absent else getattr(faces, name).astype(float).round(digits).tolist()
        for name, digits in _DIGITS.items()
    }


def json_line(record: Record, finder: Finder) -> str:
    path, faces, pictures, moment = record
    return json.dumps({"path": str(path), **moment, **face_fields(faces, finder), **pictures})


def holds_frames(output: Path) -> bool:
    return output.suffix.lower() == _JSON_LINES


def check_output(output: Path, finder: Finder) -> None:
    check_can_write(output)
    suffix = output.suffix.lower()
    if suffix != _JSON_LINES and suffix not in WRITABLE_SUFFIXES:
        allowed = ", ".join([_JSON_LINES, *WRITABLE_SUFFIXES])
        raise ValueError(f"{output}: results can be written to a file ending in {allowed}")
    if suffix == ".tps" and not finder.landmarker:
        raise ValueError(f"{output}: a .tps file holds only points; give a --landmarker")


def write_records(records: Iterable[Record], finder: Finder, output: Path) -> list[str]:
    """Write atomically, going over ``records`` as often as the format needs. Return its notices."""
    if output.suffix.lower() == _JSON_LINES:
        write_pieces(output, (f"{json_line(record, finder)}\n".encode() for record in records))
        return []
    point_names = finder.landmarker.point_names if finder.landmarker else ()
    return write_labels(_AsLabels(records, has_boxes=bool(finder.detector)), point_names, output)


@dataclass(frozen=True)
class _AsLabels:
    records: Iterable[Record]
    has_boxes: bool

    def __iter__(self) -> Iterator[LabelledImage]:
        for path, faces, *_ in self.records:
            boxes, scores = (faces.boxes, faces.scores) if self.has_boxes else (None, None)
            yield LabelledImage(
                path, boxes, faces.points, np.ones(faces.points.shape[:2], np.float32), scores=scores
            )
