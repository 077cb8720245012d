"""Placing landmarks with a cascade of regression forests."""

from collections.abc import Buffer
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mien import _engine
from mien._base.files import PathLike
from mien._base.model import Model, load_model
from mien._base.model_formats import DLIB
from mien._base.point_names import numbered_names
from mien._base.workers import thread_count
from mien.errors import ModelError
from mien.imaging.images import ImageLike, as_pixels
from mien.landmarks.boxes import as_boxes
from mien.landmarks.forests import KIND, level_sizes, read_levels, with_levels
from mien.landmarks.leaf_codes import DEFAULT_LEAF_BYTES, encode_levels
lazy from mien.landmarks.dlib_dat import read_shape_predictor, write_shape_predictor


class Landmarker(Model):
    """An ensemble of regression trees, which places points in a box. Get one from `load`, or train one.

    References
    ----------
    Kazemi and Sullivan, "One millisecond face alignment with an ensemble of regression trees", CVPR 2014.

    Examples
    --------
    >>> mien.Landmarker.load()
    <Landmarker: 68 points, 27 levels>
    """

    KINDS = (KIND,)
    PEER_FORMAT, PEER_SUFFIX = DLIB, ".dat"

    def __init__(self, container: _engine.Container) -> None:
        self._model = _engine.ShapeModel(container)
        super().__init__(container)

        names = self.card.get("point_names")
        if names is not None and not (
            isinstance(names, list)
            and len(names) == self.point_count
            and all(isinstance(n, str) for n in names)
        ):
            raise ModelError(f"the card does not name {self.point_count} points")

    @classmethod
    def load(cls, path: PathLike | None = None) -> Self:
        """Read a model.

        Parameters
        ----------
        path : path or str, optional
            A .mien file, a dlib .dat or .dat.bz2, or the name of a bundled model. The default is "face_68".

        Examples
        --------
        >>> mien.Landmarker.load("face_68").point_count
        68
        """
        return load_model("face_68" if path is None else path, cls)

    @property
    def point_count(self) -> int:
        """The number of points, P, that the model places in each box."""
        return len(self._arrays["mean_shape"]) // 2

    @property
    def point_names(self) -> tuple[str, ...]:
        """The names given in training. A dlib model has none, so its points are numbered."""
        return tuple(self.card.get("point_names") or numbered_names(self.point_count))

    @property
    def mean_shape(self) -> NDArray[np.float32]:
        """The (P, 2) points from which a fit starts, in a box that spans 0 to 1."""
        return self._arrays["mean_shape"].reshape(-1, 2)

    def fit(
        self,
        image: ImageLike,
        boxes: ArrayLike | None = None,
        threads: int | None = None,
        *,
        box_style: str | None = None,
        initial: ArrayLike | None = None,
        starts: int | None = None,
    ) -> NDArray[np.float32]:
        """Place the points of each box.

        Parameters
        ----------
        image : path, bytes, binary file, Pillow image or array
            Grey, RGB or RGBA.
        boxes : (N, 4) array, optional
            x, y, width, height. They may reach off the image. The default is the whole image.
        threads : int, optional
            The default is all cores. Results do not depend on it.
        box_style : str, optional
            Whose boxes these are, if not the kind that the model was trained on. Each is then redrawn around a
            first fit, which doubles the time. Face models know "wider" (the bundled detector's), "opencv", "dlib"
            and "300w". The bundled model tells "wider" from its own "300w" without being told.
        initial : (N, P, 2) array, optional
            Points to start from, such as those of the previous frame.
        starts : int, optional
            Fit from this many starting shapes and take the median. The default is the model's.

        Returns
        -------
        (N, P, 2) float32 array
            x, y, with pixel centres on integers.

        Examples
        --------
        >>> boxes = mien.Detector.load().detect("photo.jpg", min_size=80).boxes
        >>> mien.Landmarker.load().fit("photo.jpg", boxes, box_style="wider").shape
        (1, 68, 2)
        """
        pixels = as_pixels(image)
        rows = as_boxes((0, 0, pixels.shape[1], pixels.shape[0]) if boxes is None else boxes)
        start = None if initial is None else self._initial_points(initial, len(rows), starts)
        return _engine.fit_restyled(
            self._model, pixels, rows, box_style, start, starts, thread_count(threads)
        )

    def _initial_points(self, initial: ArrayLike, count: int, starts: int | None) -> NDArray[np.float64]:
        points = np.array(initial, np.float64, ndmin=3)
        if points.shape != (count, self.point_count, 2):
            raise ValueError(
                f"initial must have shape {(count, self.point_count, 2)}, got {np.shape(initial)}"
            )
        if starts not in (None, 1):
            raise ValueError(f"initial gives one start, but starts is {starts}")
        return points

    def compact(self, leaf_bytes: int = DEFAULT_LEAF_BYTES) -> Self:
        """Return a smaller and faster model, with low-rank, quantised leaves.

        Parameters
        ----------
        leaf_bytes : int
            The most that a leaf takes on average, from 16 to 1024. Leaves that are no larger as they are, as by
            default those of up to seven points, stay exact.

        Examples
        --------
        >>> model = mien.Landmarker.load()
        >>> model.compact(16).nbytes < 0.7 * model.nbytes
        True
        """
        levels = encode_levels(read_levels(self._arrays), leaf_bytes)
        return type(self)(with_levels(self.card, self._arrays, levels))

    def describe(self) -> dict[str, str]:
        """Return the facts that ``mien inspect`` prints, under their headings.

        Examples
        --------
        >>> mien.Landmarker.load().describe()["trees per level"]
        '128, of depth 5'
        """
        pools, trees, depths, code_bytes = level_sizes(self._arrays).T
        return {
            "kind": "landmarker",
            "points": str(self.point_count),
            "levels": str(len(pools)),
            "trees per level": f"{_span(trees)}, of depth {_span(depths)}",
            "pixels per level": _span(pools),
            "leaves": f"coded in {_span(code_bytes)} bytes" if code_bytes.any() else "exact",
        }

    @staticmethod
    def _import(data: Buffer, source: str) -> _engine.Container:
        return read_shape_predictor(data, source)

    def _export(self) -> memoryview:
        return write_shape_predictor(self._arrays)

    def __repr__(self) -> str:
        return f"<Landmarker: {self.point_count} points, {len(level_sizes(self._arrays))} levels>"


def _span(values: NDArray[np.int32]) -> str:
    return " to ".join(map(str, sorted({min(values, default=0), max(values, default=0)})))
