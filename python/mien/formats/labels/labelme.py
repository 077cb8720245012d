"""LabelMe's JSON: a file for each image, with a flat list of shapes that group ids may join into objects."""

from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from mien.formats.dataset import Floats, box_around
from mien.formats.labels.checks import checked_points
from mien.formats.labels.draft import Draft
from mien.formats.labels.image_draft import ImageDraft
from mien.formats.labels.json_document import Entry, entries, id_of, numbers_of, parse_json
from mien.formats.labels.problems import LabelError

_OUTLINES = ("rectangle", "polygon", "circle", "mask", "rotation", "oriented_rectangle")
_IGNORED_LABEL = "__ignore__"


class _Shape(NamedTuple):
    place: str
    label: str
    group: str | None
    points: Floats
    is_point: bool
    is_ignored: bool


@dataclass
class _Object:
    """The outlines and the named points of one object. Either list may be empty."""

    outlines: list[_Shape] = field(default_factory=list)
    points: list[_Shape] = field(default_factory=list)

    @property
    def corners(self) -> Floats:
        return np.concatenate([shape.points for shape in self.outlines])

    def holds(self, point: Floats) -> bool:
        corners = self.corners
        return bool(((corners.min(axis=0) <= point) & (point <= corners.max(axis=0))).all())


def is_labelme(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document and "images" not in document


def read_files(files: list[Path], root: Path, draft: Draft) -> None:
    """Read the files that are LabelMe's, and pass over other JSON."""
    other_shapes: list[str] = []
    for file in files:
        with draft.reading(file):
            if not is_labelme(document := parse_json(file)):
                continue
            image = draft.add_image(_find_image(document, file, root, draft), str(file))
            image.check_declared_size(*numbers_of(document, "imageWidth", "imageHeight"))
            shapes = []
            for place, entry in entries(document, "shapes", file, draft.problems):
                kind = str(entry.get("shape_type") or "polygon")
                with draft.problems.at(place):
                    if kind in (*_OUTLINES, "point"):
                        shapes.append(_read_shape(entry, kind, place))
                    else:
                        other_shapes.append(f"the {kind!r:.60} at {place}")
            for each in _join(shapes, draft):
                _add_object(each, image, draft)
    if other_shapes:
        draft.notes.append(
            f"left out {len(other_shapes):,} shape(s) without an area, such as {other_shapes[0]}"
        )


def _find_image(document: Entry, file: Path, root: Path, draft: Draft) -> Path:
    folders = draft.layout.image_folders(file, root)
    name = str(document.get("imagePath") or "")
    if name and (named := draft.finder.find(name, folders[:1])).is_file():
        return named
    return draft.finder.for_label_file(file, folders, PureWindowsPath(name).name)


def _read_shape(entry: Entry, kind: str, place: str) -> _Shape:
    points, weights = checked_points(entry.get("points") or ())
    expected = {"point": 1, "circle": 2}.get(kind)
    if not (len(points) and weights.all()) or expected not in (None, len(points)):
        raise LabelError(f"a {kind} cannot have the points {entry.get('points')!r:.80}")
    if not (label := str(entry.get("label") or "").strip()):
        raise LabelError("the shape has no label")
    if kind == "circle":
        centre, on_rim = points
        radius = np.linalg.norm(on_rim - centre)
        points = np.stack([centre - radius, centre + radius])
    group = None if entry.get("group_id") is None else id_of(entry, "group_id")
    is_ignored = label == _IGNORED_LABEL or entry.get("difficult") is True
    return _Shape(place, label, group, points, kind == "point", is_ignored)


def _join(shapes: list[_Shape], draft: Draft) -> list[_Object]:
    """Join the outlines that share a group and a label, and give each point to its object."""
    objects: dict[tuple[str | None, str], _Object] = {}
    for shape in shapes:
        if not shape.is_point:
            key = shape.group, shape.place if shape.group is None else shape.label
            objects.setdefault(key, _Object()).outlines.append(shape)
    outlined = [each for each in objects.values() if each.outlines[0].label != _IGNORED_LABEL]
    for shape in shapes:
        if shape.is_point and outlined:
            with draft.problems.at(shape.place):
                _owner(shape, outlined).points.append(shape)
        elif shape.is_point:
            objects.setdefault((shape.group, ""), _Object()).points.append(shape)
    return list(objects.values())


def _owner(point: _Shape, objects: list[_Object]) -> _Object:
    if point.group is not None and any(each.outlines[0].group is not None for each in objects):
        objects = [each for each in objects if each.outlines[0].group == point.group]
    if len(objects) > 1:
        objects = [each for each in objects if each.holds(point.points[0])]
    if len(objects) != 1:
        raise LabelError(
            f"it is not clear whose point {point.label!r:.60} is; give it and its object the same group id"
        )
    return objects[0]


def _add_object(each: _Object, image: ImageDraft, draft: Draft) -> None:
    first = (each.outlines or each.points)[0]
    box = box_around(each.corners) if each.outlines else None
    with draft.problems.at(first.place):
        if each.outlines and first.label != _IGNORED_LABEL and not draft.categories.accepts(first.label):
            return
        if each.outlines and first.is_ignored:
            image.add_ignored(box, is_crowd=first.label == _IGNORED_LABEL)
        else:
            points, names = [shape.points[0] for shape in each.points], [shape.label for shape in each.points]
            image.add_object(first.place, box=box, points=points, names=names)
