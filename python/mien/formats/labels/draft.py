"""A dataset while it is being read. Readers only parse, and the checks of the whole set happen here."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from mien._base.folders import natural_order
from mien._base.point_names import numbered_names
from mien.formats.dataset import Dataset
from mien.formats.labels.checks import checked_header
from mien.formats.labels.image_draft import ImageDraft, ObjectDraft
from mien.formats.labels.image_finder import ImageFinder
from mien.formats.labels.problems import MOST_LISTED, LabelError, Problems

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


class Draft:
    """What a reader fills in.

    If ``point_names`` stays None, the objects' points decide the names. A reader sets ``final_names`` if the
    dataset's names are to be spelled otherwise than the file spells them.
    """

    def __init__(self, source: str, folder: Path, options: Options) -> None:
        self.options = options
        self.problems = Problems()
        self.point_names: Sequence[str] | None = None
        self.final_names: Sequence[str] | None = None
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
            added.is_rotation_confirmed = True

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
            image.check_rotation(self.problems)
        with self.problems.at(self._source):
            self._check_category()
            self._check_consistent(objects, len(names), has_boxes)
            if not (self.problems or has_boxes or any(each.weights.any() for each in objects)):
                raise LabelError("no usable sample: no object has a box or a point")
        self.problems.raise_if_any()
        self._warn_of_doubtful_rotations()
        has_scores = all(each.score is not None for each in objects)
        columns = {name: index for index, name in enumerate(names)}
        return Dataset(
            tuple(image.finish(columns, has_boxes, has_scores) for image in self._images),
            tuple(self.final_names or names),
        )

    def _warn_of_doubtful_rotations(self) -> None:
        if doubtful := [image.image for image in self._images if image.has_doubtful_rotation]:
            warnings.warn(
                f"{self._source}: {len(doubtful):,} image(s), such as {doubtful[0]}, have an EXIF rotation. "
                "Their labels are taken to be for the image as displayed; if they were made by a tool that "
                "ignores the rotation, they are misplaced. Check with: mien data inspect DATA --draw DIR",
                skip_file_prefixes=(str(Path(__file__).parent),),
            )

    def _choose_names(self, objects: list[ObjectDraft]) -> tuple[str, ...]:
        if given := {name for each in objects for name in each.names or ()}:
            return tuple(natural_order(given))
        counts = Counter(len(each.points) for each in objects if len(each.points))
        return numbered_names(counts.most_common(1)[0][0] if counts else 0)

    def _check_category(self) -> None:
        listed = (
            ", ".join(f"{name!r:.60}" for name in natural_order(self._categories)[:MOST_LISTED]) or "none"
        )
        wanted = self.options.category
        if wanted is None and len(self._categories) > 1:
            raise LabelError(f"has several categories ({listed}); choose one with --category or category=")
        if wanted is not None and wanted not in self._categories:
            raise LabelError(f"has no category {wanted!r}; it has {listed}")

    def _check_consistent(self, objects: list[ObjectDraft], point_count: int, has_boxes: bool) -> None:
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
