"""The faces of one image."""

import io
import os
import weakref
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mien.imaging.images import ImageLike, is_encoded
lazy from mien.imaging.drawing import preview_png

# An image that is given as bytes is usually dropped by the caller before its results are shown. The latest few
# are kept for that. Keeping all would fill the memory of a program that collects results.
_latest_in_memory: deque[io.BytesIO] = deque(maxlen=4)


class Origin:
    """The way back to an image, for showing results on it. It never keeps pixels alive."""

    __slots__ = ("_image", "_path", "size")

    def __init__(self, image: ImageLike | None, size: tuple[int, int]) -> None:
        self.size = size
        self._path: str | None = None
        self._image: weakref.ref[Any] | None = None
        if isinstance(image, np.ndarray):  # The commonest case, which the tests below would slow down.
            self._image = weakref.ref(image)
            return
        if isinstance(image, bytes | bytearray | memoryview):
            image = io.BytesIO(image)
        if isinstance(image, io.BytesIO):
            _latest_in_memory.append(image)
        if isinstance(image, str | os.PathLike):
            self._path = os.path.abspath(image)  # noqa: PTH100 - several times faster
        # Reading a pipe or a socket again would take what was meant for the caller.
        elif image is not None and (
            not is_encoded(image) or (isinstance(image, io.IOBase) and image.seekable())
        ):
            self._image = weakref.ref(image)

    @property
    def image(self) -> ImageLike | None:
        """The file's path, or the image in memory for as long as something else holds it."""
        return self._image() if self._image else self._path

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, (self._path, self.size)


@dataclass(frozen=True, eq=False, repr=False)
class Faces:
    """What `find_faces` found, best first, in the coordinates of the image as a viewer shows it.

    Attributes
    ----------
    boxes : (N, 4) float32 array
        x, y, width, height.
    scores : (N,) float32 array
        The detector's; higher is surer.
    points : (N, P, 2) float32 array
        x, y. P is 68 for the bundled landmarker, and 0 without one.
    confidences : (N,) float32 array
        How far to trust each face's points, from 0 to 1. NaN without a landmarker.
    angles : (N,) float32 array
        The detector's roll in degrees, anticlockwise.

    Examples
    --------
    >>> faces = mien.find_faces("photo.jpg", min_size=80)
    >>> faces.points[faces.confidences > 0.5].shape
    (1, 68, 2)
    """

    boxes: NDArray[np.float32]
    scores: NDArray[np.float32]
    points: NDArray[np.float32]
    confidences: NDArray[np.float32]
    angles: NDArray[np.float32]
    origin: Origin | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self)}, with {self.points.shape[1]} points each>"

    def _repr_png_(self) -> bytes | None:
        """What Jupyter shows."""
        origin = self.origin
        return preview_png(origin.image, origin.size, self.boxes, self.points) if origin else None


@dataclass(frozen=True, eq=False, repr=False)
class TrackedFaces(Faces):
    """The `Faces` that a `Tracker` found in one frame. Each score is the detector's latest for that face.

    Attributes
    ----------
    ids : (N,) int64 array
        The same for a face in every frame, for as long as it is followed.

    Examples
    --------
    >>> mien.Tracker(min_size=80).update("photo.jpg").ids
    array([0])
    """

    ids: NDArray[np.int64]
