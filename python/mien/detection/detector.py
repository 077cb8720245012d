"""Finding objects with a boosted cascade."""

from collections.abc import Buffer, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
lazy from PIL import Image

from mien import _engine
from mien._base.files import PathLike
from mien._base.model import Model, kind_of, load_model, pack
from mien._base.model_formats import OPENCV
from mien._base.workers import thread_count
from mien.detection.classic import ClassicCascade
from mien.detection.soft import SoftCascade
from mien.errors import ImageError
from mien.imaging.images import ImageLike, as_pixels, describe_array, is_encoded
lazy from mien.detection.feature_pictures import draw_sheet
lazy from mien.detection.opencv_xml import read_cascade

_CASCADES: dict[str, type[ClassicCascade | SoftCascade]] = {
    ClassicCascade.KIND: ClassicCascade,
    SoftCascade.KIND: SoftCascade,
}
_MIDDLE_GREY = 128


@dataclass(frozen=True, eq=False)
class Detections:
    """What a detector found, best first.

    Examples
    --------
    >>> found = mien.Detector.load().detect("photo.jpg")
    >>> len(found), found.boxes.shape
    (1, (1, 4))
    """

    boxes: NDArray[np.float32]
    """(N, 4): x, y, width, height."""
    scores: NDArray[np.float32]
    """(N,): higher is surer."""
    angles: NDArray[np.float32]
    """(N,): the roll of each object in degrees, anticlockwise."""

    def __len__(self) -> int:
        return len(self.scores)


class Classification(NamedTuple):
    """A detector's answers for whole crops: whether each is accepted, and its score.

    Examples
    --------
    >>> accepted, scores = mien.Detector.load().classify(np.zeros((2, 30, 24), np.uint8))
    >>> accepted
    array([False, False])
    """

    accepted: NDArray[np.bool_]
    scores: NDArray[np.float32]


class ScanCost(NamedTuple):
    """How many windows a scan visited, and how many features they took in all."""

    windows: int
    features: int


class Detector(Model):
    """A boosted cascade. Get one from `load`, or from `train_detector`.

    Examples
    --------
    >>> detector = mien.Detector.load()
    >>> len(detector.detect("photo.jpg"))
    1
    """

    KINDS = tuple(_CASCADES)
    PEER_FORMAT, PEER_SUFFIX = OPENCV, ".xml"

    def __init__(self, container: _engine.Container) -> None:
        self._kind = _CASCADES[kind_of(container)]
        self._cascade = self._kind.ENGINE(container)
        # The engine brings the arrays of an older release up to date.
        super().__init__(self._cascade.container)

    @classmethod
    def load(cls, path: PathLike | None = None) -> Self:
        """Read a detector.

        Parameters
        ----------
        path : path or name, optional
            A .mien file, an OpenCV cascade, or the name of a bundled detector. The default is "face".

        Examples
        --------
        >>> mien.Detector.load("face")
        <Detector: 24x30 window, 3 stages>
        """
        return load_model("face" if path is None else path, cls)

    @property
    def window(self) -> tuple[int, int]:
        """The width and height of the window that the cascade was trained on.

        Examples
        --------
        >>> mien.Detector.load().window
        (24, 30)
        """
        return int(self._arrays["window_width"][0]), int(self._arrays["window_height"][0])

    @property
    def is_soft(self) -> bool:
        """Whether this is a soft cascade of ferns. A classic one has Haar or LBP features, as OpenCV's do.

        Examples
        --------
        >>> mien.Detector.load().is_soft
        True
        """
        return self._kind is SoftCascade

    @property
    def min_score(self) -> float:
        """The default threshold of `detect`.

        Examples
        --------
        >>> detector = mien.Detector.load()
        >>> len(detector.detect("photo.jpg", min_score=detector.min_score + 1000))
        0
        """
        return float(self._arrays["min_score"][0])

    def with_min_score(self, min_score: float) -> Self:
        """Return a copy with another default threshold.

        Examples
        --------
        >>> mien.Detector.load().with_min_score(7.5).min_score
        7.5
        """
        return type(self)(pack(self._kind.KIND, self.card, {**self._arrays, "min_score": min_score}))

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

        Examples
        --------
        >>> found = mien.Detector.load().detect("photo.jpg", min_size=40, angles=[0, 90])
        >>> found.boxes.shape
        (1, 4)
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
        """Count the work that `detect` does with these arguments. It takes as long as `detect` on one thread.

        Returns
        -------
        ScanCost
            The ``windows`` visited, and the ``features`` that they took in all.

        Examples
        --------
        >>> cost = mien.Detector.load().scan_cost("photo.jpg", min_size=100)
        >>> cost.features > cost.windows > 0
        True
        """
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

        Examples
        --------
        >>> mien.Detector.load().classify([np.zeros((60, 48), np.uint8)]).accepted
        array([False])
        """
        if isinstance(crops, np.ndarray) and (crops.ndim < 3 or (crops.ndim == 3 and crops.shape[2] == 3)):
            raise ImageError(
                f"expected a stack of crops, got {describe_array(crops)}; put one crop in a list"
            )
        if is_encoded(crops) or not isinstance(crops, Iterable):
            raise ImageError(f"expected a sequence of crops, got {crops!r:.100}; put one crop in a list")
        scores = self._cascade.classify([as_pixels(crop) for crop in crops], thread_count(threads))
        return Classification(scores >= 0, scores)

    def describe(self) -> dict[str, str]:
        """Return the facts about the cascade that ``mien inspect`` prints.

        Examples
        --------
        >>> mien.Detector.load().describe()["window"]
        '24x30'
        """
        window, cascade = "{}x{}".format(*self.window), self._unpack()
        return {
            "kind": "detector",
            "window": window,
            **cascade.describe(),
            "min score": f"{self.min_score:g}",
        }

    def draw_features(self, count: int = 9) -> Image.Image:
        """Return a sheet with the mean positive, and then each of the first ``count`` features over it.

        A Haar feature, or a fern's test, subtracts its dark part from its light one. An imported cascade has no mean
        positive, and gets a grey ground.

        Examples
        --------
        >>> mien.Detector.load().draw_features(4).save("features.png")
        """
        width, height = self.window
        ground = self._arrays.get("mean_positive")
        if ground is None or ground.size != width * height:
            ground = np.full(width * height, _MIDDLE_GREY)
        return draw_sheet(
            self._unpack().first_features(count), ground.astype(np.uint8).reshape(height, width)
        )

    def _unpack(self) -> ClassicCascade | SoftCascade:
        return self._kind.unpack(self._arrays)

    @staticmethod
    def _import(data: Buffer, source: str) -> _engine.Container:
        return read_cascade(data, source)

    def _export(self) -> bytes:
        return self._unpack().to_opencv_xml()

    def __repr__(self) -> str:
        return f"<Detector: {self.window[0]}x{self.window[1]} window, {len(self._unpack().stages)} stages>"
