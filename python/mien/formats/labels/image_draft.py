"""One image and its objects while they are being read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mien.formats.dataset import Floats, LabelledImage, LabelledObject, Specimen, StoredImage
from mien.formats.labels.checks import checked_box, checked_points, checked_score
from mien.formats.labels.problems import LabelError, Problems
from mien.imaging.orientation import SIDEWAYS, UPRIGHT

# A fraction of the image is at most 1, and a width from corners that count from 1 can be one more.
_LARGEST_FRACTION_IN_BOX = 2
_FRACTIONS = "look like fractions of the image's size; multiply them by its width and height to get pixels"


@dataclass(frozen=True, eq=False)
class ObjectDraft(LabelledObject):
    place: str
    names: Sequence[str] | None


@dataclass
class ImageDraft:
    """``size`` is None if the image cannot be read."""

    image: StoredImage
    place: str
    size: tuple[int, int] | None = None
    objects: list[ObjectDraft] = field(default_factory=list)
    ignored: list[Floats] = field(default_factory=list)
    crowds: list[Floats] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    """The places of the objects that were left out because their boxes have no area."""
    orientation: int = UPRIGHT
    is_rotation_confirmed: bool = False
    """Whether the labels are known to be for the image as it is displayed, after its EXIF rotation."""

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
        added = ObjectDraft(
            None if box is None else checked_box(box),
            *checked_points(points, weights),
            None if score is None else checked_score(score),
            specimen or Specimen(),
            place,
            names,
        )
        if added.box is None or added.box[2:].all():
            self.objects.append(added)
        else:
            self.dropped.append(place)

    def add_ignored(self, box: object, *, is_crowd: bool = False) -> None:
        """Check and add a region that is neither positive nor negative."""
        region = checked_box(box)
        if region[2:].all():
            self.ignored.append(region)
            if is_crowd:
                self.crowds.append(region)

    def check_declared_size(self, width: float, height: float) -> None:
        """Refuse labels that were made on a resized or rotated copy. A size of 0 or NaN stands for none."""
        if self.size is None or not (width > 0 and height > 0):
            return
        if (width, height) == self.size:
            self.is_rotation_confirmed = self.orientation in SIDEWAYS and width != height
            return
        cause = "an EXIF rotation that the labels ignore" if (height, width) == self.size else "resized"
        raise LabelError(
            f"the labels are for an image of {width:g}x{height:g}, "
            f"but {self.image} is {self.size[0]}x{self.size[1]} as displayed ({cause}?)"
        )

    @property
    def has_doubtful_rotation(self) -> bool:
        """Whether the labels could be for the image as it is stored: many tools ignore EXIF orientation."""
        return (
            self.orientation != UPRIGHT
            and not self.is_rotation_confirmed
            and bool(self.objects or self.ignored)
        )

    def check_positions(self, problems: Problems) -> None:
        """Report the objects whose coordinates cannot be pixels of this image."""
        if self.size is None:
            return
        for each in self.objects:
            with problems.at(each.place):
                self._check_rotation(each, *self.size)
                if each.box is not None:
                    self._check_box(each.box.tolist(), *self.size)
                if len(known := each.known_points):
                    self._check_points(known, *self.size)

    def _check_rotation(self, each: ObjectDraft, width: int, height: int) -> None:
        """Refuse an object that lies off the image as it is displayed, but on it as it is stored."""
        if not (self.orientation in SIDEWAYS and self.has_doubtful_rotation):
            return
        if each.box is None and not len(each.known_points):
            return
        x, y = each.known_points.mean(axis=0) if each.box is None else each.box[:2] + each.box[2:] / 2
        if (x > width or y > height) and x <= height and y <= width:
            raise LabelError(
                f"the object lies off {self.image}, which is {width}x{height} as displayed "
                "(an EXIF rotation that the labels ignore?)"
            )

    def _check_box(self, box: list[float], width: int, height: int) -> None:
        x, y, box_width, box_height = box
        if x >= width or y >= height or x + box_width <= 0 or y + box_height <= 0:
            raise LabelError(f"the box {_listed(box)} covers no pixel of its {width}x{height} image")
        if max(map(abs, box)) <= _LARGEST_FRACTION_IN_BOX and not all(value.is_integer() for value in box):
            raise LabelError(f"the box's numbers ({_listed(box)}) {_FRACTIONS}")

    def _check_points(self, known: Floats, width: int, height: int) -> None:
        (left, top), (right, bottom) = known.min(axis=0).tolist(), known.max(axis=0).tolist()
        # One point may well lie outside, and it may be the only one that is labelled.
        if len(known) > 1 and (left > width or top > height or right < -1 or bottom < -1):
            raise LabelError(f"all of the object's points lie off its {width}x{height} image")
        # Fractions end up in the top left corner or, where y counts from the bottom, in the bottom left one.
        from_corner = min(max(-top, bottom), max(height - top, bottom - height))
        if max(-left, right, from_corner) <= 1 and (known % 1).any():
            raise LabelError(f"the points all lie within one pixel of a corner, so they {_FRACTIONS}")

    def finish(
        self, columns: dict[str, int], point_count: int, has_boxes: bool, has_scores: bool
    ) -> LabelledImage:
        """Stack the objects into arrays. ``columns`` gives the index for each spelling of a point's name."""
        objects = self.objects
        points = np.full((len(objects), point_count, 2), np.nan, np.float32)
        weights = np.zeros((len(objects), point_count), np.float32)
        for row, each in enumerate(objects):
            where = [columns[name] for name in each.names] if each.names else slice(len(each.points))
            points[row, where], weights[row, where] = each.points, each.weights
        specimens = tuple(each.specimen for each in objects)
        return LabelledImage(
            self.image,
            np.array([each.box for each in objects], np.float32).reshape(-1, 4) if has_boxes else None,
            points,
            weights,
            ignored=np.array(self.ignored, np.float32).reshape(-1, 4),
            scores=np.array([each.score for each in objects], np.float32) if has_scores else None,
            origin=objects[0].place if objects else self.place,
            specimens=specimens if any(specimens) else (),
            crowds=np.array(self.crowds, np.float32).reshape(-1, 4),
        )


def _listed(values: list[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)
