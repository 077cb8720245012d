"""A dataset while it is being written: what the writers share."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mien.errors import DatasetError
from mien.formats.dataset import Doubles, Floats, LabelledImage, LabelledObject, Specimen


class Feature(Enum):
    """Something that labels can have and not every format can hold."""

    BOXES = "boxes"
    IGNORED = "ignored regions"
    SINGLE_IGNORED = "ignored regions that are not crowds"
    CROWDS = "crowds"
    SCORES = "scores"
    WEIGHTS = "weights between 0 and 1"
    SPECIMENS = "the ID, SCALE, other keys and curves of .tps records"


def _features_of(labelled: LabelledImage) -> set[Feature]:
    is_there = {
        Feature.BOXES: labelled.boxes is not None and len(labelled.boxes),
        Feature.IGNORED: len(labelled.ignored),
        Feature.SINGLE_IGNORED: len(labelled.ignored) > len(labelled.crowds),
        Feature.CROWDS: len(labelled.crowds),
        Feature.SCORES: labelled.scores is not None and len(labelled.scores),
        Feature.WEIGHTS: ((labelled.weights > 0) & (labelled.weights < 1)).any(),
        Feature.SPECIMENS: any(labelled.specimens),
    }
    return {feature for feature in Feature if is_there[feature]}


class Destination:
    """The label file to be written, whose format may be unable to hold the ``forbidden`` characters."""

    def __init__(self, path: Path, forbidden: re.Pattern[str] | None) -> None:
        self._suffix = path.suffix.lower()
        self._folder = path.parent.resolve()
        self._forbidden = forbidden

    def checked(self, text: str) -> str:
        if self._forbidden and (found := self._forbidden.search(text)):
            is_raw_byte = "\ud800" <= found[0] <= "\udfff"
            cause = "a byte that is not UTF-8" if is_raw_byte else f"the character {found[0]!r}"
            raise DatasetError(f"{text!r:.300} has {cause}, which {self._suffix} cannot hold")
        return text

    def image_name(self, image: Path) -> str:
        """Return the image's path from the output's folder."""
        # Folders are resolved because ".." leaves a linked folder by its real parent.
        path = image.parent.resolve() / image.name
        same_drive = path.drive == self._folder.drive
        return self.checked((Path(os.path.relpath(path, self._folder)) if same_drive else path).as_posix())


@dataclass
class Export:
    """The labels to write, and the notices that say what changed on the way.

    ``images`` is gone over several times, and need not fit in memory.
    """

    images: Iterable[LabelledImage]
    point_names: Sequence[str]
    destination: Destination

    def __post_init__(self) -> None:
        self.has_boxes = any(labelled.boxes is not None for labelled in self.images)
        self.features = {feature for labelled in self.images for feature in _features_of(labelled)}
        self.notices: list[str] = []

    def image_name(self, labelled: LabelledImage) -> str:
        return self.destination.image_name(image_path(labelled))

    def objects(self, labelled: LabelledImage) -> Iterator[LabelledObject]:
        return exported_objects(labelled, labelled.object_boxes() if self.has_boxes else None)


def image_path(labelled: LabelledImage) -> Path:
    if isinstance(labelled.image, np.ndarray):
        raise DatasetError("a label file names its images, so it cannot hold images that are in memory")
    return Path(labelled.image)


def exported_objects(labelled: LabelledImage, boxes: Floats | None) -> Iterator[LabelledObject]:
    for index, (points, weights) in enumerate(zip(labelled.points, labelled.weights, strict=True)):
        yield LabelledObject(
            None if boxes is None else boxes[index],
            points,
            weights,
            None if labelled.scores is None else float(decimals(labelled.scores[index])),
            labelled.specimens[index] if labelled.specimens else Specimen(),
        )


def ignored_regions(labelled: LabelledImage) -> Iterator[tuple[Floats, bool]]:
    """Yield each ignored region, and whether it is a crowd."""
    crowds = set(map(tuple, labelled.crowds.tolist()))
    return ((box, tuple(box.tolist()) in crowds) for box in labelled.ignored)


def decimals(values: ArrayLike) -> Doubles:
    """Widen float32 values through their shortest spelling, so that 0.1 is not written as 0.10000000149."""
    return np.asarray(values, np.float32).astype(str).astype(np.float64)


def spelled(values: ArrayLike) -> list[str]:
    """Return the shortest text that reads back as each float32 value."""
    return [word.removesuffix(".0") for word in np.asarray(values, np.float32).astype(str).ravel().tolist()]
