"""Images with their boxes and landmarks, whatever format they came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from mien.errors import DatasetError
from mien.imaging.images import image_size

type Floats = NDArray[np.float32]
type Doubles = NDArray[np.float64]
type StoredImage = Path | NDArray[Any]


def box_around(points: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return the x, y, width and height of the smallest box that holds (P, 2) points."""
    return np.append(points.min(axis=0), np.ptp(points, axis=0))


def _no_boxes() -> Floats:
    return np.empty((0, 4), np.float32)


@dataclass(frozen=True, eq=False)
class Specimen:
    """What a .tps record says about an object besides its landmarks.

    Attributes
    ----------
    keys : dict of str
        ``ID``, ``SCALE``, ``COMMENT`` and any other key, in upper case, with the text that follows it.
    curves, outlines : tuple of (K, 2) float32 arrays
        Semilandmarks, in image coordinates.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("wings.tps").write_text("LM=1\\n10 20\\nIMAGE=photo.jpg\\nID=fly 7\\nSCALE=0.01")
    >>> mien.read_dataset("wings.tps")[0].specimens[0].keys
    {'ID': 'fly 7', 'SCALE': '0.01'}
    """

    keys: dict[str, str] = field(default_factory=dict)
    curves: tuple[Floats, ...] = ()
    outlines: tuple[Floats, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.keys or self.curves or self.outlines)


@dataclass(frozen=True, eq=False)
class LabelledObject:
    """One object of a `LabelledImage`, on its way from a file or to one."""

    box: Floats | None
    points: Floats
    weights: Floats
    score: float | None
    specimen: Specimen

    @property
    def known_points(self) -> Floats:
        return self.points[self.weights > 0]


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """One image and its N objects.

    Attributes
    ----------
    image : Path or array
        A path usable from the working directory, or pixels in memory.
    boxes : (N, 4) float32 array or None
        x, y, width, height. None if the labels have no boxes.
    points : (N, P, 2) float32 array
        x, y, or NaN where a point is missing. P may be 0.
    weights : (N, P) float32 array
        How far to trust each point, from 0 to 1. It is 0 exactly where the point is missing.
    ignored : (M, 4) float32 array
        Regions that are neither positive nor negative.
    scores : (N,) float32 array or None
        The detector's scores, if the labels are predictions.
    origin : str
        Where the labels were read, for messages.
    specimens : tuple of Specimen
        One for each object, or none at all.
    crowds : (K, 4) float32 array
        Those of the ignored regions that may hold many objects, as COCO's ``iscrowd`` marks them.

    Examples
    --------
    >>> [labelled] = mien.read_dataset(["photo.jpg"], points=[[[265, 230], [np.nan, np.nan]]])
    >>> labelled.points.shape, labelled.weights.tolist(), labelled.boxes
    ((1, 2, 2), [[1.0, 0.0]], None)
    >>> labelled.object_boxes().tolist()
    [[0.0, 0.0, 512.0, 600.0]]
    """

    image: StoredImage
    boxes: Floats | None
    points: Floats
    weights: Floats
    ignored: Floats = field(default_factory=_no_boxes)
    scores: Floats | None = None
    origin: str = ""
    specimens: tuple[Specimen, ...] = ()
    crowds: Floats = field(default_factory=_no_boxes)

    def object_boxes(self) -> Floats:
        """Return the (N, 4) boxes or, if there are none, the whole image once for each object.

        A box made from the true points would give the answer away to whatever is evaluated on it.
        """
        if self.boxes is not None:
            return self.boxes
        return np.tile(np.array([0, 0, *image_size(self.image)], np.float32), (len(self.points), 1))


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A sequence of labelled images whose objects share one list of points.

    An integer index gives a `LabelledImage`. A slice, an array of indices or a mask gives a `Dataset`.

    Attributes
    ----------
    images : tuple of LabelledImage
    point_names : tuple of str
    sources : tuple of Path
        The label files that were read.

    Examples
    --------
    >>> data = mien.read_dataset(np.zeros((10, 40, 40), np.uint8), points=np.ones((10, 5, 2)))
    >>> data[:8]
    <Dataset: 8 images, 8 objects, 5 points>
    >>> data[0].points.shape
    (1, 5, 2)
    """

    images: tuple[LabelledImage, ...]
    point_names: tuple[str, ...]
    sources: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        if len(set(self.point_names)) != len(self.point_names) or not all(self.point_names):
            raise DatasetError(f"point names must be distinct and not empty, got {self.point_names!r:.200}")
        for labelled in self.images:
            count = labelled.points.shape[1]
            if len(labelled.points) and count != len(self.point_names):
                raise DatasetError(f"got {len(self.point_names)} point names for {count} points")

    @property
    def object_count(self) -> int:
        """The number of objects in all images, without the ignored regions."""
        return sum(len(labelled.points) for labelled in self.images)

    @property
    def has_boxes(self) -> bool:
        """Whether the objects have boxes. Either all have one or none has."""
        return any(labelled.boxes is not None for labelled in self.images)

    def __len__(self) -> int:
        return len(self.images)

    def __iter__(self) -> Iterator[LabelledImage]:
        return iter(self.images)

    @overload
    def __getitem__(self, index: int | np.integer[Any]) -> LabelledImage: ...

    @overload
    def __getitem__(self, index: slice | Sequence[int] | NDArray[Any]) -> Dataset: ...

    def __getitem__(self, index: Any) -> LabelledImage | Dataset:
        if isinstance(index, int | np.integer):
            return self.images[int(index)]
        if isinstance(index, slice):
            return replace(self, images=self.images[index])
        wanted = np.asarray(index)
        chosen = np.arange(len(self))[wanted] if wanted.size else ()
        return replace(self, images=tuple(self.images[position] for position in chosen))

    def __repr__(self) -> str:
        return f"<Dataset: {len(self)} images, {self.object_count} objects, {len(self.point_names)} points>"
