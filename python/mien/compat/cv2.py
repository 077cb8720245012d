"""OpenCV's ``CascadeClassifier``, with its signatures, results and oddities.

Use ``from mien.compat.cv2 import CascadeClassifier`` or ``from mien.compat import cv2``.
"""

import operator
import warnings
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mien import _engine
from mien._base.files import PathLike
from mien._base.model import naming
from mien._base.workers import thread_count
from mien.detection.detector import Detector
from mien.errors import ImageError
from mien.imaging.arrays import without_alpha
from mien.imaging.images import Pixels, as_pixels, describe_array

# OpenCV accepts these as `flags` and ignores them.
CASCADE_DO_CANNY_PRUNING = 1
CASCADE_SCALE_IMAGE = 2
CASCADE_FIND_BIGGEST_OBJECT = 4
CASCADE_DO_ROUGH_SEARCH = 8

# So that ``except cv2.error`` catches what this module raises.
error = ValueError

type Result = NDArray[Any] | tuple[()]
type Size = Sequence[int] | None

_INT_MAX = 2**31 - 1
_threads: int | None = None


def setNumThreads(nthreads: int) -> None:
    """Set the threads of every classifier: 0 means one, and a negative number means all cores.

    Examples
    --------
    >>> setNumThreads(0)
    >>> getNumThreads()
    1
    >>> setNumThreads(-1)
    """
    global _threads
    _threads = None if operator.index(nthreads) < 0 else max(nthreads, 1)


def getNumThreads() -> int:
    """Return the number of threads that every classifier uses.

    Examples
    --------
    >>> getNumThreads() >= 1
    True
    """
    return thread_count(_threads)


def groupRectangles(rectList: ArrayLike, groupThreshold: int, eps: float = 0.2) -> tuple[Result, Result]:
    """Merge similar boxes. Returns the clusters of more than ``groupThreshold`` boxes, and their counts.

    Examples
    --------
    >>> boxes, counts = groupRectangles([[10, 10, 50, 50], [12, 12, 50, 50], [200, 0, 30, 30]], 1)
    >>> boxes.tolist(), counts.tolist()
    ([[11, 11, 50, 50]], [2])
    """
    boxes = np.asarray(rectList)
    if not boxes.size:
        return (), ()
    if (
        boxes.shape[1:] not in ((4,), (1, 4))
        or boxes.dtype.kind not in "iuf"
        or not (abs(boxes) < _INT_MAX).all()
    ):
        raise ValueError(f"rectList must hold rows of four 32-bit numbers, got {describe_array(boxes)}")
    rows = boxes.reshape(-1, 4).astype(np.int32)
    if groupThreshold <= 0:
        return rows, np.ones(len(rows), np.int32)
    merged, counts, _ = _engine.group(rows, groupThreshold + 1, eps)
    return _or_empty(merged), _or_empty(counts)


class CascadeClassifier:
    """Runs an OpenCV cascade, or a classic one in a .mien file.

    Parameters
    ----------
    filename : path, optional
        Without it, the classifier is empty until `load` is called.

    Examples
    --------
    A cascade of one feature, which fires where the right half of the window is brighter than the left:

    >>> from pathlib import Path
    >>> _ = Path("edge.xml").write_text(
    ...     "<opencv_storage><edge><size>8 8</size><stages><_><trees><_><_>"
    ...     "<feature><rects><_>0 0 8 8 -1</_><_>4 0 4 8 2</_></rects></feature>"
    ...     "<threshold>0.5</threshold><left_val>-1</left_val><right_val>1</right_val></_></_></trees>"
    ...     "<stage_threshold>0</stage_threshold></_></stages></edge></opencv_storage>"
    ... )
    >>> classifier = CascadeClassifier("edge.xml")
    >>> classifier.empty(), classifier.getOriginalWindowSize(), classifier.getFeatureType()
    (False, (8, 8), 0)
    >>> image = np.repeat(np.uint8([[0, 255]] * 8), 4, axis=1)
    >>> classifier.detectMultiScale(image, minNeighbors=0).tolist()
    [[0, 0, 8, 8]]
    """

    def __init__(self, filename: PathLike | None = None) -> None:
        self._detector: Detector | None = None
        self._why_empty = "no cascade was loaded"
        if filename is not None:
            self.load(filename)

    def load(self, filename: PathLike) -> bool:
        """As in OpenCV, a file that cannot be opened gives a warning and False, and a damaged one an error."""
        self._detector = None
        try:
            detector = Detector.load(filename)
        except OSError as failure:
            self._why_empty = f"{filename}: {failure.strerror}"
            warnings.warn(self._why_empty, stacklevel=2)
            return False
        with naming(filename):
            detector._kind.check_runs_as_opencv()
        self._detector = detector
        return True

    def empty(self) -> bool:
        """Return True if no cascade is loaded."""
        return self._detector is None

    def getOriginalWindowSize(self) -> tuple[int, int]:
        """Return the width and height of the cascade's window."""
        return self._loaded().window

    def getFeatureType(self) -> int:
        """Return 0 for Haar and 1 for LBP."""
        return int(self._loaded().arrays["feature_type"][0])

    def isOldFormatCascade(self) -> bool:
        """Return False, as OpenCV does once it has converted an old file."""
        return False

    def detectMultiScale(
        self,
        image: NDArray[Any],
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Size = None,
        maxSize: Size = None,
    ) -> Result:
        """Return int32 boxes of shape (N, 4), or ``()``. The image is uint8 grey, BGR or BGRA."""
        return self._detect(image, scaleFactor, minNeighbors, minSize, maxSize)[0]

    def detectMultiScale2(
        self,
        image: NDArray[Any],
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Size = None,
        maxSize: Size = None,
    ) -> tuple[Result, Result]:
        """Return the boxes, and the number of windows behind each."""
        return self._detect(image, scaleFactor, minNeighbors, minSize, maxSize)[:2]

    def detectMultiScale3(
        self,
        image: NDArray[Any],
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Size = None,
        maxSize: Size = None,
        outputRejectLevels: bool = False,
    ) -> tuple[Result, Result, Result]:
        """Return the boxes and, with ``outputRejectLevels``, the stages passed and the last stage's best sum."""
        boxes, _, sums = self._detect(
            image, scaleFactor, minNeighbors, minSize, maxSize, bool(outputRejectLevels)
        )
        if not outputRejectLevels:
            return boxes, (), ()
        stage_count = len(self._loaded().arrays["stage_sizes"])
        return boxes, _or_empty(np.full(len(boxes), stage_count, np.int32)), sums

    def _loaded(self) -> Detector:
        if self._detector is None:
            raise ValueError(f"the classifier is empty: {self._why_empty}")
        return self._detector

    def _detect(
        self,
        image: NDArray[Any],
        factor: float,
        neighbours: int,
        low: Size,
        high: Size,
        exact_sums: bool = False,
    ) -> tuple[Result, Result, Result]:
        cascade, pixels = cast(_engine.Cascade, self._loaded()._cascade), _as_rgb(image)
        largest = _size("maxSize", high)
        if 0 in largest:
            largest = pixels.shape[1], pixels.shape[0]
        min_count = neighbours + 1 if operator.index(neighbours) > 0 else 0
        boxes, counts, sums = cascade.detect_as_opencv(
            pixels, factor, min_count, _size("minSize", low), largest, exact_sums, getNumThreads()
        )
        return _or_empty(boxes), _or_empty(counts), _or_empty(sums)


def _as_rgb(image: NDArray[Any]) -> Pixels:
    if not isinstance(image, np.ndarray):
        hint = "None (no dtype or shape); did imread fail?" if image is None else type(image).__name__
        raise ImageError(f"expected a uint8 array, got {hint}")
    if image.dtype != np.uint8:
        raise ImageError(f"expected a uint8 array, got {describe_array(image)}")
    # OpenCV finds nothing in an empty crop, and programs that search inside a box rely on it.
    # It also ignores alpha, so a transparent pixel keeps its colour.
    pixels = as_pixels(without_alpha(image) if image.size else np.zeros((1, 1), np.uint8))
    return pixels[:, :, ::-1] if pixels.ndim == 3 else pixels


def _size(name: str, size: Size) -> tuple[int, int]:
    if size is None:
        return 0, 0
    try:
        width, height = (max(-_INT_MAX, min(operator.index(side), _INT_MAX)) for side in size)
    except TypeError, ValueError:
        raise ValueError(f"{name} must be two integers, width and height, got {size!r}") from None
    return width, height


def _or_empty(array: NDArray[Any]) -> Result:
    return array if len(array) else ()
