"""What ``mien detect`` found in one image or frame, and the files that hold such records."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mien._base.files import write_pieces
from mien.finding.finder import Finder
from mien.finding.results import Faces
lazy from mien.formats.dataset import LabelledImage
lazy from mien.formats.labels import WRITABLE_SUFFIXES, CocoResults, check_image_name, write_labels

_JSON_LINES = ".jsonl"
_DIGITS = {"boxes": 2, "scores": 4, "points": 2, "confidences": 4, "angles": 2}


class Record(NamedTuple):
    path: Path
    faces: Faces
    pictures: dict[str, Any]
    """The names of the drawing and the crops, if any were asked for."""
    moment: dict[str, Any]
    """Of a video's frame, its ``frame``, ``time`` and ``ids``. Empty for a photo."""


def json_line(record: Record, finder: Finder) -> str:
    """The lists that no model gave are empty."""
    path, faces, pictures, moment = record
    absent: tuple[str, ...] = () if finder.detector else ("scores", "angles")
    absent += () if finder.landmarker else ("points", "confidences")
    lists: dict[str, Any] = {
        name: [] if name in absent else getattr(faces, name).astype(float).round(digits).tolist()
        for name, digits in _DIGITS.items()
    }
    return json.dumps({"path": str(path), **moment, **lists, **pictures})


class ResultsFile:
    """The file that ``--output`` names. With a ground truth, it is a COCO results list."""

    def __init__(self, path: Path, finder: Finder, truth: Path | None, category: str | None) -> None:
        self.path, self._finder = path, finder
        suffix = path.suffix.lower()
        self.holds_frames = suffix == _JSON_LINES
        if not self.holds_frames and suffix not in WRITABLE_SUFFIXES:
            allowed = ", ".join([_JSON_LINES, *WRITABLE_SUFFIXES])
            raise ValueError(f"{path}: results can be written to a file ending in {allowed}")
        if suffix == ".tps" and not finder.landmarker:
            raise ValueError(f"{path}: a .tps file holds only points; give a --landmarker")
        if truth and (suffix != ".json" or not finder.detector):
            raise ValueError(f"{path}: a COCO results list needs a detector, and a name ending in .json")
        self._coco = CocoResults(truth, category) if truth else None

    def check_holds(self, image: Path) -> None:
        """Raise `DatasetError` if the file could not name this image."""
        if self._coco:
            self._coco.image_id(image)
        elif not self.holds_frames:
            check_image_name(image, self.path)

    def write(self, records: Iterable[Record]) -> list[str]:
        """Write atomically, going over ``records`` as often as the format needs. Return its notices."""
        if self.holds_frames:
            write_pieces(self.path, (f"{json_line(record, self._finder)}\n".encode() for record in records))
            return []
        labels = _AsLabels(records, has_boxes=bool(self._finder.detector))
        if self._coco:
            return self._coco.write(labels, self.path)
        landmarker = self._finder.landmarker
        return write_labels(labels, landmarker.point_names if landmarker else (), self.path)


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
