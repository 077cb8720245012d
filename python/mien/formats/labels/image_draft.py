"""One image and its objects while they are being read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mien.formats.dataset import Floats, LabelledImage, Specimen
from mien.formats.labels.checks import UPRIGHT, checked_box, checked_points, checked_score
from mien.formats.labels.problems import LabelError, Problems
from mien.imaging.images import SIDEWAYS


@dataclass
class ObjectDraft:
    place: str
    box: Floats | None
    points: Floats
    weights: Floats
    names: Sequence[str] | None
    score: float | None
    specimen: Specimen


@dataclass
class ImageDraft:
    """``size`` is None if the image cannot be read."""

    image: Path | NDArray[Any]
    place: str
    size: tuple[int, int] | None = None
    objects: list[ObjectDraft] = field(default_factory=list)
    ignored: list[Floats] = field(default_factory=list)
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
        self.objects.append(
            ObjectDraft(
                place,
                None if box is None else checked_box(box),
                *checked_points(points, weights),
                names,
                None if score is None else checked_score(score),
                specimen or Specimen(),
            )
        )

    def add_ignored(self, box: object) -> None:
        self.ignored.append(checked_box(box))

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

    def check_rotation(self, problems: Problems) -> None:
        """Report the objects that lie off the image as it is displayed, but on it as it is stored."""
        if not (self.size and self.has_doubtful_rotation and self.orientation in SIDEWAYS):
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

    def finish(self, columns: dict[str, int], has_boxes: bool, has_scores: bool) -> LabelledImage:
        """Stack the objects into arrays. ``columns`` gives the index of each of the dataset's point names."""
        objects = self.objects
        points = np.full((len(objects), len(columns), 2), np.nan, np.float32)
        weights = np.zeros((len(objects), len(columns)), np.float32)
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
        )
