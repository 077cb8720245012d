"""What the columns of a table mean, going by its header."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from mien._base.folders import natural_order
from mien.formats.labels.problems import LabelError
from mien.formats.labels.spellings import loose
from mien.imaging.images import IMAGE_SUFFIXES

# These are the headings of each role, the likeliest first, in lower case without spaces or punctuation.
_IMAGE_HEADINGS = (
    "image imagepath imagefile imagefilename imagename filename filepath file path img imgpath imgname photo "
    "picture imageid"
)
_HEADINGS = {
    "point": "point pointname pointid landmark landmarkname landmarkid keypoint part bodypart lm",
    "object": "object objectid specimen specimenid individual instance face faceid",
    "score": "score confidence conf",
    "ignore": "ignore ignored difficult",
    "crowd": "iscrowd crowd",
    "image_width": "imagewidth imgwidth",
    "image_height": "imageheight imgheight",
}
_VAGUE_POINT_HEADINGS = "name label index id"
_CATEGORY_HEADINGS = (
    "category class classname categoryname classlabel labelname label labels classes categories objectclass "
    "objectlabel objecttype cls classid categoryid labelid classindex"
)
# In a table of boxes these name a class. In a table of landmarks they describe specimens that share one shape.
_VAGUE_CATEGORY_HEADINGS = "name objectname object type kind tag species"

_FIELDS = {"x": "x", "y": "y", "weight": "weight", "w": "weight"} | dict.fromkeys(
    ("v", "vis", "visible", "visibility"), "visible"
)
_FIELD = f"(?P<field>{'|'.join(_FIELDS)})"
# Without a separator or a digit, a heading such as "index" or "year" only counts if it has a partner.
_POINT_HEADINGS = [
    (re.compile(pattern, re.IGNORECASE | re.DOTALL), is_certain)
    for pattern, is_certain in (
        (rf"(?P<name>.+)[_ .:-]{_FIELD}", True),
        (rf"{_FIELD}(?:[_ .:-]|(?=[0-9]))(?P<name>.+)", True),
        (r"(?P<name>.+)(?P<field>[xy])", False),
    )
]
_UNIT = re.compile(r"[(\[](?:px|pixels?)[)\]]\Z", re.IGNORECASE)


type BoxLayout = Literal["corners", "size", "centre"]


def _prefixed(*choices: tuple[str, ...], by: Iterable[str] = ("", "box", "bbox")) -> list[tuple[str, ...]]:
    return [tuple(prefix + heading for heading in headings) for prefix in by for headings in choices]


def _with_sizes(*places: tuple[str, str]) -> list[tuple[str, ...]]:
    return [each for x, y in places for each in _prefixed((x, y, "width", "height"), (x, y, "w", "h"))]


_CENTRES = [pair for c in ("c", "center", "centre") for pair in ((f"x{c}", f"y{c}"), (f"{c}x", f"{c}y"))]
_BOXES: dict[BoxLayout, list[tuple[str, ...]]] = {
    "corners": _prefixed(("xmin", "ymin", "xmax", "ymax"), ("left", "top", "right", "bottom"))
    + _prefixed(("x1", "y1", "x2", "y2"), by=("box", "bbox")),
    "size": _with_sizes(("left", "top"), ("xmin", "ymin"), ("x", "y")),
    "centre": _with_sizes(*_CENTRES),
}


@dataclass(frozen=True)
class Columns:
    """Column numbers. A table with a row for each point has one entry in ``points``, named ""."""

    roles: dict[str, int]
    box: tuple[int, ...]
    box_layout: BoxLayout
    points: dict[str, dict[str, int]]
    """For each point's name, the columns of its "x" and "y", and perhaps of its "weight" and "visible"."""

    @property
    def has_row_per_point(self) -> bool:
        return "" in self.points

    @property
    def coordinates(self) -> list[int]:
        return [*self.box, *(fields[axis] for fields in self.points.values() for axis in "xy")]

    @property
    def numeric(self) -> set[int]:
        return {*self.box, *(index for fields in self.points.values() for index in fields.values())}


def image_column(header: list[str], first_row: list[str]) -> int | None:
    """Return the column that names the images, by its heading or else by what ``first_row`` has in it."""
    free = _FreeColumns(header)
    if (found := free.take_any(_IMAGE_HEADINGS)) is not None:
        return found
    if any(map(_is_image_name, header)):
        return None
    by_content = [index for index, cell in enumerate(first_row[: len(header)]) if _is_image_name(cell)]
    return by_content[0] if by_content else free.take_any("id")


def _is_image_name(cell: str) -> bool:
    return PurePath(cell).suffix.lower() in IMAGE_SUFFIXES


def parse_header(header: list[str], image: int) -> Columns:
    """Give the columns their meanings. ``image`` is from `image_column`."""
    headings = ["" if index == image else _UNIT.sub("", each).strip() for index, each in enumerate(header)]
    free = _FreeColumns(headings)
    roles = {role: found for role, names in _HEADINGS.items() if (found := free.take_any(names)) is not None}
    roles["image"] = image
    points = _take_single_point(free) if "point" in roles else {}
    no_box: tuple[BoxLayout, tuple[int, ...]] = "size", ()
    boxes = ((layout, group) for layout, choices in _BOXES.items() if (group := free.take_group(choices)))
    box_layout, box = next(boxes, no_box)
    points = points or _take_named_points(free.headings()) or _take_single_point(free)
    if "" not in points:
        # Only rows of single points are told apart by these columns, so here they may be about anything.
        free.give_back(roles.pop(role) for role in ("point", "object") if role in roles)
    elif "point" not in roles and (found := free.take_any(_VAGUE_POINT_HEADINGS)) is not None:
        roles["point"] = found
    category_headings = f"{_CATEGORY_HEADINGS} {_VAGUE_CATEGORY_HEADINGS}" if box else _CATEGORY_HEADINGS
    if (found := free.take_any(category_headings)) is not None:
        roles["category"] = found
    if "image_width" not in roles and (size := free.take_group([("width", "height")])):
        roles["image_width"], roles["image_height"] = size
    if not box and not points:
        raise LabelError(
            "found no columns for a box (left, top, width, height) or for points (x0, y0 or nose_x, nose_y)"
        )
    point_headings = {_plain(headings[index]) for fields in points.values() for index in fields.values()}
    if not box and point_headings == {"x1", "y1", "x2", "y2"}:
        raise LabelError(
            "x1, y1, x2, y2 could be a box or two points; "
            "rename them to xmin, ymin, xmax, ymax or to 1_x, 1_y, 2_x, 2_y"
        )
    return Columns(roles, box, box_layout, points)


def _plain(heading: str) -> str:
    return re.sub(r"[\s_.:-]", "", heading).lower()


class _FreeColumns:
    """The columns that have no meaning yet."""

    def __init__(self, headings: list[str]) -> None:
        self._headings = headings
        self._by_plain: dict[str, list[int]] = {}
        self.give_back(range(len(headings)))

    def give_back(self, indices: Iterable[int]) -> None:
        for index in indices:
            self._by_plain.setdefault(_plain(self._headings[index]), []).append(index)

    def headings(self) -> dict[int, str]:
        return {i: self._headings[i] for i in sorted(i for group in self._by_plain.values() for i in group)}

    def take_group(self, choices: list[tuple[str, ...]]) -> tuple[int, ...]:
        """Take the first of ``choices`` whose headings are all there."""
        for names in choices:
            if all(name in self._by_plain for name in names):
                if repeated := [name for name in names if len(self._by_plain[name]) > 1]:
                    raise LabelError(f"several columns are called {repeated[0]!r}")
                return tuple(self._by_plain.pop(name)[0] for name in names)
        return ()

    def take_any(self, names: str) -> int | None:
        """Take the first of the headings in ``names``, which has spaces between them."""
        return next(iter(self.take_group([(name,) for name in names.split()])), None)


def _take_single_point(free: _FreeColumns) -> dict[str, dict[str, int]]:
    if not (pair := free.take_group([("x", "y")])):
        return {}
    fields = dict(zip("xy", pair, strict=True))
    for heading, field in _FIELDS.items():
        if heading != "w" and (found := free.take_any(heading)) is not None:
            fields[field] = found
    return {"": fields}


def _take_named_points(headings: dict[int, str]) -> dict[str, dict[str, int]]:
    points: dict[str, dict[str, int]] = {}
    certain: dict[str, str] = {}
    last_spellings: dict[str, str] = {}
    for index, heading in headings.items():
        for pattern, is_certain in _POINT_HEADINGS:
            if match := pattern.fullmatch(heading):
                name, field = unguarded(match["name"]), _FIELDS[match["field"].lower()]
                # A column joins an unfinished point whose name is only spelled otherwise, as in Nose_x, nose_y.
                alike = last_spellings.get(loose(name), name)
                if name not in points and field not in points.get(alike, {field}):
                    name = alike
                last_spellings[loose(name)] = name
                if points.setdefault(name, {}).setdefault(field, index) != index:
                    raise LabelError(f"several columns hold the {field} of point {name!r:.60}")
                if is_certain and field in ("x", "y"):
                    certain[name] = heading
                break
    complete = {name: fields for name, fields in points.items() if "x" in fields and "y" in fields}
    if alone := [heading for name, heading in certain.items() if name not in complete]:
        raise LabelError(f"column {alone[0]!r:.60} has no partner: a point needs an x and a y column")
    return {name: complete[name] for name in point_order(list(complete))}


def point_order(names: list[str]) -> list[str]:
    """Numbered points go by their numbers, as sorting columns puts x10 before x2. Others keep their order."""
    return natural_order(names) if all(name.isdecimal() for name in names) else names


def needs_guard(text: str) -> bool:
    """Whether a spreadsheet would run or change a cell that starts like ``text``."""
    return text[0] in "=+-@'" or text[0].isspace()


def guarded(name: str) -> str:
    return f"'{name}" if needs_guard(name) else name


def unguarded(name: str) -> str:
    return name[1:] if name[0] == "'" and name[1:] and needs_guard(name[1:]) else name
