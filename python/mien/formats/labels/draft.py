"""A dataset while it is being read. Readers parse; every check that formats share happens here."""

import errno
import os
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mien.formats.dataset import Dataset, Floats, LabelledImage, Specimen
from mien.formats.labels.image_finder import ImageFinder
from mien.formats.labels.names import natural_order, numbered_names
from mien.formats.labels.problems import LabelError, Problems
from mien.imaging.images import SIDEWAYS, Header, image_size, read_header

# Beyond this, float32 cannot tell neighbouring pixels apart.
MAX_COORDINATE = 2**24
# Missing points take memory but no room in the file, so their number needs a bound.
_FREE_MISSING_POINTS = 10_000_000
_MISSING_POINTS_PER_GIVEN = 100


@dataclass(frozen=True)
class Options:
    """The reading options of `read_dataset`."""

    image_folder: Path | None = None
    category: str | None = None
    pts_base: int = 1
    window: tuple[int, int] | None = None


@dataclass
class _Object:
    place: str
    box: Floats | None
    points: Floats
    weights: Floats
    names: Sequence[str] | None
    score: float | None
    specimen: Specimen


@dataclass
class ImageDraft:
    image: Path | NDArray[Any]
    place: str
    size: tuple[int, int] | None = None  # None if the image cannot be read
    objects: list[_Object] = field(default_factory=list)
    ignored: list[Floats] = field(default_factory=list)
    orientation: int = 1
    is_turn_confirmed: bool = False  # whether the labels are known to be for the image as displayed

    def add_object(
        self,
        place: str,
        *,
        box: object = None,
        points: object = (),
        weights: object = None,
        names: Sequence[str] | None = None,
        score: object = None,
        specimen: Specimen | None = None,
    ) -> None:
        """Check and add an object. With ``names``, it may have any of the dataset's points, in any order."""
        if names is not None and (repeated := [name for name, n in Counter(names).items() if n > 1]):
            raise LabelError(f"the object has point {repeated[0]!r:.60} more than once")
        self.objects.append(
            _Object(
                place,
                None if box is None else _checked_box(box),
                *checked_points(points, weights),
                names,
                None if score is None else _checked_score(score),
                specimen or Specimen(),
            )
        )

    def add_ignored(self, box: object) -> None:
        self.ignored.append(_checked_box(box))

    def check_declared_size(self, width: float, height: float) -> None:
        """Labels made on a resized or rotated copy would be misplaced. A size of 0 or NaN is not declared."""
        if self.size is None or not (width > 0 and height > 0):
            return
        if (width, height) == self.size:
            self.is_turn_confirmed = self.orientation in SIDEWAYS and width != height
            return
        cause = "an EXIF rotation that the labels ignore" if (height, width) == self.size else "resized"
        raise LabelError(
            f"the labels are for an image of {width:g}x{height:g}, "
            f"but {self.image} is {self.size[0]}x{self.size[1]} as displayed ({cause}?)"
        )

    @property
    def has_doubtful_turn(self) -> bool:
        """Whether the labels could be for the image as it is stored: many tools ignore EXIF orientation."""
        return self.orientation != 1 and not self.is_turn_confirmed and bool(self.objects or self.ignored)

    def check_turn(self, problems: Problems) -> None:
        """Report the objects that lie off the image as it is displayed, but on it as it is stored."""
        if not (self.size and self.has_doubtful_turn and self.orientation in SIDEWAYS):
            return
        for each in self.objects:
            known = each.points[each.weights > 0]
            if each.box is None and not len(known):
                continue
            centre = known.mean(axis=0) if each.box is None else each.box[:2] + each.box[2:] / 2
            if (centre > self.size).any() and (centre <= self.size[::-1]).all():
                problems.add(
                    each.place,
                    f"the object lies off {self.image}, which is {self.size[0]}x{self.size[1]} as displayed "
                    "(an EXIF rotation that the labels ignore?)",
                )


class Draft:
    """What a reader fills in. ``point_names`` may stay None: then the objects' points decide them."""

    def __init__(self, source: str, folder: Path, options: Options) -> None:
        self.options = options
        self.problems = Problems()
        self.point_names: Sequence[str] | None = None
        self.final_names: Sequence[str] | None = None  # if the file spells them in its own way
        self._source = source
        self._finder = ImageFinder(options.image_folder or folder)
        self._images: list[ImageDraft] = []
        self._by_path: dict[Path, ImageDraft] = {}
        self._categories: set[str] = set()

    def place(self, line: int) -> str:
        return f"{self._source}:{line}"

    def add_image(self, image: Path | NDArray[Any], place: str) -> ImageDraft:
        """Add an image. One that cannot be read is reported, and its labels are still checked."""
        added = ImageDraft(image, place)
        self._images.append(added)
        with self.problems.at(place):
            added.size, added.orientation = checked_header(image)
        return added

    def add_crop(self, image: Path | NDArray[Any], place: str) -> None:
        """Add an image that one object fills."""
        added = self.add_image(image, place)
        if added.size:
            added.add_object(place, box=(0, 0, *added.size))
            added.is_turn_confirmed = True

    def also_look_in(self, *folders: Path) -> None:
        """Give `image_named` the folders where a format usually keeps images, unless the user chose one."""
        if self.options.image_folder is None:
            self._finder.folders += folders

    def image_named(self, name: str, place: str) -> ImageDraft:
        """Return the image that a label file calls ``name``, adding it at its first mention."""
        path = self._finder.find(name)
        if path not in self._by_path:
            self._by_path[path] = self.add_image(path, place)
        return self._by_path[path]

    def accepts(self, category: str) -> bool:
        """Note that the labels have this category, and say whether its objects are wanted."""
        self._categories.add(category)
        return self.options.category in (None, category)

    def finish(self) -> Dataset:
        """Return the dataset, or raise one `DatasetError` with all of its problems."""
        objects = [each for image in self._images for each in image.objects]
        names = self._choose_names(objects) if self.point_names is None else tuple(self.point_names)
        has_boxes = any(each.box is not None for each in objects)
        for image in self._images:
            image.check_turn(self.problems)
        with self.problems.at(self._source):
            self._check_category()
            self._check_consistent(objects, len(names), has_boxes)
            if not (self.problems or has_boxes or any(each.weights.any() for each in objects)):
                raise LabelError("no usable sample: no object has a box or a point")
        self.problems.raise_if_any()
        self._warn_of_doubtful_turns()
        has_scores = all(each.score is not None for each in objects)
        columns = {name: index for index, name in enumerate(names)}
        return Dataset(
            tuple(_assemble(image, columns, len(names), has_boxes, has_scores) for image in self._images),
            tuple(self.final_names or names),
        )

    def _warn_of_doubtful_turns(self) -> None:
        if doubtful := [image.image for image in self._images if image.has_doubtful_turn]:
            warnings.warn(
                f"{self._source}: {len(doubtful):,} image(s), such as {doubtful[0]}, have an EXIF rotation. "
                "Their labels are taken to be for the image as displayed; if they were made by a tool that "
                "ignores the rotation, they are misplaced. Check with: mien data inspect DATA --draw DIR",
                stacklevel=4,  # the caller of read_dataset
            )

    def _choose_names(self, objects: list[_Object]) -> tuple[str, ...]:
        if given := {name for each in objects for name in each.names or ()}:
            return tuple(natural_order(given))
        counts = Counter(len(each.points) for each in objects if len(each.points))
        return numbered_names(counts.most_common(1)[0][0] if counts else 0)

    def _check_category(self) -> None:
        listed = ", ".join(f"{name!r:.60}" for name in natural_order(self._categories)[:20]) or "none"
        wanted = self.options.category
        if wanted is None and len(self._categories) > 1:
            raise LabelError(f"has several categories ({listed}); choose one with --category or category=")
        if wanted is not None and wanted not in self._categories:
            raise LabelError(f"has no category {wanted!r}; it has {listed}")

    def _check_consistent(self, objects: list[_Object], point_count: int, has_boxes: bool) -> None:
        for each in objects:
            if each.names is None and len(each.points) not in (0, point_count):
                self.problems.add(each.place, f"expected {point_count} points, got {len(each.points)}")
            if has_boxes and each.box is None:
                self.problems.add(each.place, "the object has no box, but others have")
        given = sum(len(each.points) for each in objects)
        if given == point_count and sum(bool(each.names) for each in objects) > 2:
            raise LabelError("no two objects have a point of the same name")
        if len(objects) * point_count > _FREE_MISSING_POINTS + _MISSING_POINTS_PER_GIVEN * given:
            raise LabelError(f"{len(objects):,} objects share almost none of the {point_count:,} point names")


def check_exists(path: Path) -> None:
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))


def checked_header(image: Path | NDArray[Any]) -> Header:
    if isinstance(image, Path) and not image.is_file():
        raise LabelError(f"no such image: {str(image)!r:.300}")
    return read_header(image) if isinstance(image, Path) else Header(image_size(image), 1)


def as_numbers(values: object, what: str) -> NDArray[np.float64]:
    try:
        return np.array(values, dtype=np.float64)
    except TypeError, ValueError, OverflowError:
        raise LabelError(f"expected numbers for {what}, got {values!r:.80}") from None


def checked_points(values: object, given_weights: object = None) -> tuple[Floats, Floats]:
    """Return (P, 2) points and their weights. A point is missing if it is NaN or has no weight."""
    points = as_numbers(values, "the points")
    if not points.size:
        points = points.reshape(0, 2)
    if points.ndim != 2 or points.shape[1] != 2:
        raise LabelError(f"expected points of shape (P, 2), got {points.shape}")
    weights = np.ones(len(points)) if given_weights is None else as_numbers(given_weights, "the weights")
    if weights.shape != (len(points),):
        raise LabelError(f"expected a weight for each of {len(points)} points, got shape {weights.shape}")
    weights[np.isnan(points[:, 0]) & np.isnan(points[:, 1])] = 0
    if not (valid := (weights >= 0) & (weights <= 1)).all():
        raise LabelError(f"a weight must lie in 0-1, got {weights[~valid][0]:g}")
    narrow_weights = weights.astype(np.float32)
    missing = narrow_weights == 0
    points[missing] = 0
    if not (valid := np.abs(points) <= MAX_COORDINATE).all():
        x, y = points[~valid.all(axis=1)][0]
        if np.isnan(x) or np.isnan(y):
            raise LabelError(
                f"a point needs both an x and a y, or neither if it is missing; got {x:g}, {y:g}"
            )
        raise LabelError(f"a point must lie within {MAX_COORDINATE:,} pixels of the image, got {x:g}, {y:g}")
    points[missing] = np.nan
    return points.astype(np.float32), narrow_weights


def _checked_box(values: object) -> Floats:
    box = as_numbers(values, "the box")
    if box.shape != (4,):
        raise LabelError(f"expected a box of x, y, width and height, got {values!r:.80}")
    if not np.abs(box).max() <= MAX_COORDINATE:
        raise LabelError(
            f"a box needs four finite numbers, of at most {MAX_COORDINATE:,}, got {box.tolist()}"
        )
    narrow = box.astype(np.float32)
    if narrow[2] <= 0 or narrow[3] <= 0:
        raise LabelError(f"the box is empty: its width is {box[2]:g} and its height {box[3]:g}")
    return narrow


def _checked_score(value: object) -> float:
    score = as_numbers(value, "the score")
    if score.ndim or not abs(score) <= np.finfo(np.float32).max:
        raise LabelError(f"expected a finite score, got {value!r:.60}")
    return float(score)


def _assemble(
    image: ImageDraft, columns: dict[str, int], point_count: int, has_boxes: bool, has_scores: bool
) -> LabelledImage:
    objects = image.objects
    points = np.full((len(objects), point_count, 2), np.nan, np.float32)
    weights = np.zeros((len(objects), point_count), np.float32)
    for row, each in enumerate(objects):
        where = [columns[name] for name in each.names] if each.names else slice(len(each.points))
        points[row, where], weights[row, where] = each.points, each.weights
    specimens = tuple(each.specimen for each in objects)
    return LabelledImage(
        image.image,
        np.array([each.box for each in objects], np.float32).reshape(-1, 4) if has_boxes else None,
        points,
        weights,
        ignored=np.array(image.ignored, np.float32).reshape(-1, 4),
        scores=np.array([each.score for each in objects], np.float32) if has_scores else None,
        origin=objects[0].place if objects else image.place,
        specimens=specimens if any(specimens) else (),
    )
