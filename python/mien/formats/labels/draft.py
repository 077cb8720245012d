"""A dataset while it is being read. Readers only parse, and the checks of the whole set happen here."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from mien._base.folders import natural_order
from mien._base.point_names import numbered_names
from mien.formats.dataset import Dataset, StoredImage
from mien.formats.labels.categories import Categories
from mien.formats.labels.checks import checked_header
from mien.formats.labels.image_draft import ImageDraft, ObjectDraft
from mien.formats.labels.image_finder import ImageFinder
from mien.formats.labels.layout import Layout
from mien.formats.labels.problems import LabelError, Problems
from mien.formats.labels.spellings import alternatives, usual_spellings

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

    If ``point_names`` stays None, the objects' points decide the names. A reader sets ``rename`` if the
    dataset's names are to be spelled otherwise than the file spells them. ``notes`` become warnings.
    """

    def __init__(self, source: str, folder: Path, options: Options) -> None:
        self.options = options
        self.problems = Problems()
        self.point_names: Sequence[str] | None = None
        self.rename: Callable[[Sequence[str]], Sequence[str]] = tuple
        self.notes: list[str] = []
        self.sources: list[Path] = []
        self.categories = Categories(options.category)
        self.layout = Layout(options.image_folder)
        self.finder = ImageFinder(options.image_folder or folder)
        self._source = source
        self._images: list[ImageDraft] = []
        self._by_path: dict[Path, ImageDraft] = {}

    def place(self, line: int) -> str:
        return f"{self._source}:{line}"

    def reading(self, file: Path) -> AbstractContextManager[None]:
        """Return the block in which to read a label file. A problem ends the block, and is recorded."""
        self.sources.append(file)
        return self.problems.at(str(file))

    def add_image(self, image: StoredImage, place: str) -> ImageDraft:
        """Add an image. One that cannot be read is reported, and its labels are still checked."""
        added = ImageDraft(image, place)
        self._images.append(added)
        with self.problems.at(place):
            added.size, added.orientation = checked_header(image)
        return added

    def add_crop(self, image: StoredImage, place: str) -> None:
        """Add an image that one object fills."""
        added = self.add_image(image, place)
        if added.size:
            added.add_object(place, box=(0, 0, *added.size))
            added.is_rotation_confirmed = True

    def also_look_in(self, *folders: Path) -> None:
        """Give `image_named` the folders where a format usually keeps images, unless the user chose one."""
        if self.options.image_folder is None:
            self.finder.folders += folders

    def image_named(self, name: str, place: str) -> ImageDraft:
        """Return the image that a label file calls ``name``, adding it at its first mention."""
        path = self.finder.find(name)
        if path not in self._by_path:
            self._by_path[path] = self.add_image(path, place)
        return self._by_path[path]

    def finish(self) -> Dataset:
        """Return the dataset, or raise one `DatasetError` with all of its problems."""
        objects = [each for image in self._images for each in image.objects]
        names, columns = self._choose_names(objects)
        has_boxes = any(each.box is not None for each in objects)
        for image in self._images:
            image.check_positions(self.problems)
        with self.problems.at(self._source):
            self.categories.check()
            self._check_consistent(objects, len(names), has_boxes)
            if not (self.problems or has_boxes or any(each.weights.any() for each in objects)):
                cause = "".join(f"; {note}" for note in self._notes_on_dropped())
                raise LabelError(f"no usable sample: no object has a box or a point{cause}")
        self.problems.raise_if_any()
        notes = [
            *self.notes,
            *self.categories.notes(),
            *self._notes_on_dropped(),
            *self._notes_on_rotations(),
        ]
        for note in notes:
            warnings.warn(f"{self._source}: {note}", skip_file_prefixes=(str(Path(__file__).parent),))
        has_scores = all(each.score is not None for each in objects)
        return Dataset(
            tuple(image.finish(columns, len(names), has_boxes, has_scores) for image in self._images),
            tuple(self.rename(names)),
            tuple(dict.fromkeys(self.sources)),
        )

    def _notes_on_dropped(self) -> Iterator[str]:
        if dropped := [place for image in self._images for place in image.dropped]:
            yield f"dropped {len(dropped):,} empty box(es), of no width or no height; the first is at {dropped[0]}"

    def _notes_on_rotations(self) -> Iterator[str]:
        if doubtful := [image.image for image in self._images if image.has_doubtful_rotation]:
            yield (
                f"{len(doubtful):,} image(s), such as {doubtful[0]}, have an EXIF rotation. "
                "Their labels are taken to be for the image as displayed; if they were made by a tool that "
                "ignores the rotation, they are misplaced. Check with: mien data inspect DATA --draw DIR"
            )

    def _choose_names(self, objects: list[ObjectDraft]) -> tuple[Sequence[str], dict[str, int]]:
        """Return the names of the points, and the index among them of each name that an object uses."""
        if self.point_names is not None:
            return self.point_names, {}
        if usual := usual_spellings(each.names for each in objects if each.names):
            if pair := alternatives(map(usual.__getitem__, each.names) for each in objects if each.names):
                either = " or ".join(f"{name!r:.60}" for name in pair)
                self.notes.append(
                    f"each object has either the point {either}; rename one if they are the same"
                )
            columns = {name: index for index, name in enumerate(natural_order(set(usual.values())))}
            return list(columns), {spelling: columns[name] for spelling, name in usual.items()}
        counts = Counter(len(each.points) for each in objects if len(each.points))
        return numbered_names(counts.most_common(1)[0][0] if counts else 0), {}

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
