"""Finding objects with a boosted cascade."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien._base.files import PathLike
from mien._base.model import Model, kind_of, pack
from mien._base.workers import thread_count
from mien.errors import ImageError
from mien.imaging.images import ImageLike, as_pixels, describe_array

SOFT_KIND = "soft cascade"
SHAPE_COLUMNS = 6
BUNDLED = Path(__file__).parents[1] / "models" / "face.mien"


@dataclass(frozen=True, eq=False)
class Detections:
    """What a detector found, best first."""

    boxes: NDArray[np.float32]
    """(N, 4): x, y, width, height."""
    scores: NDArray[np.float32]
    """(N,): higher is surer."""
    angles: NDArray[np.float32]
    """(N,): the roll of each object in degrees, anticlockwise."""

    def __len__(self) -> int:
        return len(self.scores)


class Classification(NamedTuple):
    """A detector's answers for whole crops."""

    accepted: NDArray[np.bool_]
    scores: NDArray[np.float32]


class ScanCost(NamedTuple):
    """How many windows a scan visited, and how many features they took in all."""

    windows: int
    features: int


class Detector(Model):
    """A boosted cascade. Get one from `load`, or train one."""

    PEER_SUFFIX = ".xml"

    def __init__(self, container: _engine.Container) -> None:
        is_soft = kind_of(container) == SOFT_KIND
        self._cascade = _engine.SoftCascade(container) if is_soft else _engine.Cascade(container)
        super().__init__(container)

    @classmethod
    def load(cls, path: PathLike | None = None) -> Self:
        """Read a .mien file, or an OpenCV cascade in old or new XML. With no path, read the bundled face detector."""
        return cls._read(BUNDLED if path is None else path)

    @property
    def window(self) -> tuple[int, int]:
        """The width and height of the window that the cascade was trained on."""
        return int(self._arrays["window_width"][0]), int(self._arrays["window_height"][0])

    @property
    def is_soft(self) -> bool:
        """Whether this is a soft cascade of ferns. A classic one has Haar or LBP features, as OpenCV's do."""
        return isinstance(self._cascade, _engine.SoftCascade)

    @property
    def min_score(self) -> float:
        """The default threshold of `detect`."""
        return float(self._arrays["min_score"][0])

    def with_min_score(self, min_score: float) -> Self:
        """Return a copy with another default threshold."""
        return type(self)(pack(kind_of(self._container), self.card, {**self._arrays, "min_score": min_score}))

    def detect(
        self,
        image: ImageLike,
        min_size: float | None = None,
        max_size: float | None = None,
        scale_factor: float | None = None,
        min_score: float | None = None,
        threads: int | None = None,
        *,
        group: bool = True,
        angles: Sequence[float] | None = None,
    ) -> Detections:
        """Find objects at every place and size.

        Parameters
        ----------
        image : path, Pillow image or array
            Grey, RGB or RGBA.
        min_size, max_size : float, optional
            Limits on box widths. ``min_size`` defaults to the window's width, and may be as little as a quarter
            of that: the image is then enlarged.
        scale_factor : float, optional
            The ratio of one size to the next, at least 1.001. The default is the model's.
        min_score : float, optional
            The default is the model's. ``-inf`` keeps every candidate, for an ROC curve.
        threads : int, optional
            The default is all cores. Results do not depend on it.
        group : bool
            False returns the raw windows. A classic cascade scores each by its margin in the last stage.
        angles : list of float, optional
            The rolls to search around, in degrees, anticlockwise. The default is ``[0]``. Each takes a
            scan of its own.

        Returns
        -------
        Detections
            A soft cascade's score is a sum of leaves. Of a classic one's, the whole part counts the windows in
            the group, and the fraction is m / (1 + m), for the best margin m among them.
        """
        pixels, workers = as_pixels(image), thread_count(threads)
        rolls = [0.0] if angles is None else np.array(angles, float, ndmin=1).tolist()
        return Detections(
            *self._cascade.detect(pixels, min_size, max_size, scale_factor, min_score, group, workers, rolls)
        )

    def scan_cost(
        self,
        image: ImageLike,
        min_size: float | None = None,
        max_size: float | None = None,
        scale_factor: float | None = None,
    ) -> ScanCost:
        """Count the work that `detect` does with these arguments. It takes as long as `detect` on one thread."""
        return ScanCost(*self._cascade.scan_cost(as_pixels(image), min_size, max_size, scale_factor))

    def classify(self, crops: Iterable[ImageLike], threads: int | None = None) -> Classification:
        """Answer yes or no for whole crops, each resized to the window.

        Parameters
        ----------
        crops : sequence of images, or an array of shape (N, H, W) or (N, H, W, 3)

        Returns
        -------
        Classification
            An accepted crop scores its margin in the last stage, 0 or more. A rejected one scores between -n and
            1 - n, where n counts the stages that it did not pass.
        """
        if isinstance(crops, np.ndarray) and (crops.ndim < 3 or (crops.ndim == 3 and crops.shape[2] == 3)):
            raise ImageError(
                f"expected a stack of crops, got {describe_array(crops)}; put one crop in a list"
            )
        if isinstance(crops, str) or not isinstance(crops, Iterable):
            raise ImageError(f"expected a sequence of crops, got {crops!r:.100}; put one crop in a list")
        scores = self._cascade.classify([as_pixels(crop) for crop in crops], thread_count(threads))
        return Classification(scores >= 0, scores)

    def _export(self) -> bytes:
        from mien.detection.opencv_xml_writer import write_cascade

        if self.is_soft:
            raise ValueError(
                "OpenCV's XML cannot hold a soft cascade; train with export='opencv', or -o MODEL.xml"
            )
        return write_cascade(self._arrays)

    def __repr__(self) -> str:
        stages = (
            len(self._arrays["stage_shapes"]) // SHAPE_COLUMNS
            if self.is_soft
            else len(self._arrays["stage_sizes"])
        )
        return f"<Detector: {self.window[0]}x{self.window[1]} window, {stages} stages>"
