"""The XML of dlib's imglab.

dlib wants whole pixels and orders points by name. So that nothing is lost, we write the fractions in an
``exact`` attribute, which dlib skips, and put ``NUMBER:`` before names that would sort out of order.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from mien._base.folders import natural_order
from mien._base.point_names import numbered_names
from mien.formats.dataset import LabelledObject
from mien.formats.labels.draft import Draft
from mien.formats.labels.export import Export, exported_objects, ignored_regions, spelled
from mien.formats.labels.image_draft import ImageDraft
from mien.formats.labels.text import parse_flag, parse_number
from mien.formats.labels.xml_tree import Element
from mien.imaging.images import image_size

_SIZE_KEYS = ("width", "height")
_BOX_KEYS = ("left", "top", *_SIZE_KEYS)
_POINT_KEYS = ("x", "y")
_NUMBERED_NAME = re.compile(r"[0-9]+:(.+)", re.DOTALL)
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
)


def read(root: Element, draft: Draft) -> None:
    draft.rename = _without_numbers
    for element in (image for images in root.all("images") for image in images.all("image")):
        place = draft.place(element.line)
        with draft.problems.at(place):
            image = draft.image_named(element.get("file"), place)
            for box in element.all("box"):
                with draft.problems.at(draft.place(box.line)):
                    _read_box(box, image, draft)
            image.check_declared_size(*(parse_number(element.attributes.get(k, "")) for k in _SIZE_KEYS))


def _read_box(element: Element, image: ImageDraft, draft: Draft) -> None:
    box = _coordinates(element, _BOX_KEYS)
    is_ignored, is_crowd = (parse_flag(element.attributes.get(key, "")) for key in ("ignore", "iscrowd"))
    if is_ignored:
        image.add_ignored(box, is_crowd=is_crowd)
        return
    # A box without a label has no category of its own, but it is not of the one that is asked for either.
    label = "".join("".join(child.text or "") for child in element.all("label")).strip()
    if (label or draft.options.category is not None) and not draft.categories.accepts(label):
        return
    points, names = [], []
    for part in element.all("part"):
        with draft.problems.at(draft.place(part.line)):
            name = part.get("name")
            points.append(_coordinates(part, _POINT_KEYS))
            names.append(name)
    score = element.attributes.get("detection_score")
    image.add_object(draft.place(element.line), box=box, points=points, names=names, score=score)


def _coordinates(element: Element, keys: Sequence[str]) -> list[float]:
    stated = [parse_number(element.get(key)) for key in keys]
    exact = [parse_number(word) for word in element.attributes.get("exact", "").split()]
    # If the two disagree, someone has edited the whole pixels since, and means it.
    return exact if len(exact) == len(keys) and _rounded(exact) == stated else stated


def _rounded(values: ArrayLike) -> list[float]:
    rounded = np.rint(np.asarray(values, np.float64))
    # Only a box has a third and a fourth value, its width and height, and they must not round to nothing.
    rounded[2:] = rounded[2:].clip(min=1)
    return list(rounded.tolist())


def _without_numbers(names: Sequence[str]) -> Sequence[str]:
    bare = [match[1] for name in names if (match := _NUMBERED_NAME.fullmatch(name))]
    return bare if len(set(bare)) == len(names) else names


def write(export: Export) -> Iterator[str]:
    quoted_names = [_quoted(export.destination.checked(name)) for name in _names_in_dlib_order(export)]
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<dataset>\n<images>\n'
    for labelled in export.images:
        name = export.image_name(labelled)
        width, height = image_size(labelled.image)
        lines = [f'  <image file={_quoted(name)} width="{width}" height="{height}">']
        for each in exported_objects(labelled, labelled.object_boxes()):
            lines += _box_lines(each, quoted_names)
        for box, is_crowd in ignored_regions(labelled):
            flags = 'ignore="1" iscrowd="1"' if is_crowd else 'ignore="1"'
            lines.append(f"    <box {_attributes(_BOX_KEYS, box)} {flags}/>")
        yield "\n".join([*lines, "  </image>", ""])
    yield "</images>\n</dataset>\n"
    _add_notices(export)


def _names_in_dlib_order(export: Export) -> list[str]:
    names = list(export.point_names)
    as_dlib_sorts = sorted(names, key=lambda name: name.translate(_ESCAPES))
    if names == as_dlib_sorts == natural_order(names) and not any(map(_NUMBERED_NAME.fullmatch, names)):
        return names
    numbered = [f"{number}:{name}" for number, name in zip(numbered_names(len(names)), names, strict=True)]
    export.notices.append(f"dlib orders points by name, so each name got its number, as in {numbered[0]!r}")
    return numbered


def _box_lines(each: LabelledObject, quoted_names: list[str]) -> list[str]:
    score = "" if each.score is None else f' detection_score="{each.score}"'
    parts = [
        f"      <part name={name} {_attributes(_POINT_KEYS, point)}/>"
        for name, point, weight in zip(quoted_names, each.points, each.weights, strict=True)
        if weight > 0
    ]
    return [f"    <box {_attributes(_BOX_KEYS, each.box)}{score}>", *parts, "    </box>"]


def _attributes(keys: Sequence[str], values: ArrayLike | None) -> str:
    exact = np.asarray(values, np.float32)
    rounded = _rounded(exact)
    whole = " ".join(f'{key}="{int(value)}"' for key, value in zip(keys, rounded, strict=True))
    return whole if rounded == exact.tolist() else f'{whole} exact="{" ".join(spelled(exact))}"'


def _quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def _add_notices(export: Export) -> None:
    has_objects = any(len(each.points) for each in export.images)
    if has_objects and not export.has_boxes:
        export.notices.append("imglab XML needs boxes, so each object's box is its whole image")
    arrays = (array for each in export.images for array in (each.boxes, each.points, each.ignored))
    if any((array % 1 > 0).any() for array in arrays if array is not None):
        export.notices.append("dlib reads whole pixels only; mien also reads the fractions, from 'exact'")
    escaped = (name for name in map(export.image_name, export.images) if name.translate(_ESCAPES) != name)
    if example := next(escaped, None):
        export.notices.append(
            f"dlib does not decode XML escapes, so it will not find {1 + sum(1 for _ in escaped):,} image(s), "
            f"such as {example!r}: rename them"
        )
    labelled = {index for each in export.images for index in np.nonzero(each.weights)[1].tolist()}
    if has_objects and (absent := [name for i, name in enumerate(export.point_names) if i not in labelled]):
        export.notices.append(
            f"imglab XML cannot hold {len(absent):,} point(s) that no object has, "
            f"such as {absent[0]!r}: the later points move up"
        )
