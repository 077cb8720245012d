"""Placing landmarks with a cascade of regression forests."""

from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mien import _engine
from mien._base.files import PathLike
from mien._base.model import Model
from mien._base.workers import thread_count
from mien.errors import ModelError
from mien.imaging.images import ImageLike, Pixels, as_pixels
from mien.landmarks.boxes import FACE_BOX_STYLES, as_boxes, restyle
from mien.landmarks.forests import read_levels, with_levels
from mien.landmarks.leaf_codes import DEFAULT_LEAF_BYTES, encode_levels

BUNDLED = Path(__file__).parents[1] / "models" / "face_68.mien"
# Height over width. Few of WIDER FACE's boxes are below the first, and few of 300-W's above the second.
_TALL, _EVEN = 1.15, 1.27


class Landmarker(Model):
    """An ensemble of regression trees. Get one from `load`, or train one."""

    PEER_SUFFIX = ".dat"

    def __init__(self, container: _engine.Container) -> None:
        self._model = _engine.ShapeModel(container)
        super().__init__(container)
        card = self.card
        self._point_count = len(self._arrays["mean_shape"]) // 2
        names = card.get("point_names")
        if names is not None and not (
            isinstance(names, list)
            and len(names) == self._point_count
            and all(isinstance(n, str) for n in names)
        ):
            raise ModelError(f"the card does not name {self._point_count} points")
        self._box_style: str | None = card.get("box_style")
        if self._box_style not in (None, *FACE_BOX_STYLES):
            raise ModelError(f"the card has the unknown box style {self._box_style!r}")

    @classmethod
    def load(cls, path: PathLike | None = None) -> Self:
        """Read a .mien file or a dlib .dat or .dat.bz2. With no path, read the bundled 68-point face model."""
        return cls._read(BUNDLED if path is None else path)

    @property
    def point_count(self) -> int:
        return self._point_count

    @property
    def point_names(self) -> tuple[str, ...]:
        """The names given in training. A dlib model has none, so its points are numbered."""
        from mien.formats.labels.names import numbered_names

        return tuple(self.card.get("point_names") or numbered_names(self._point_count))

    @property
    def mean_shape(self) -> NDArray[np.float32]:
        """(P, 2), in units of the box."""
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
        image : path, Pillow image or array
            Grey, RGB or RGBA.
        boxes : (N, 4) array, optional
            x, y, width, height. They may reach off the image. The default is the whole image.
        threads : int, optional
            The default is all cores. Results do not depend on it.
        box_style : {"wider", "opencv", "dlib", "300w"}, optional
            For a face model, whose boxes these are, if not the kind that it was trained on.
            Each is then redrawn around a first fit, which doubles the time. Without it, the bundled model tells the
            bundled detector's boxes ("wider") from its own by their shape and by how well each reading fits.
        initial : (N, P, 2) array, optional
            Points to start from, such as those of the previous frame.
        starts : int, optional
            Fit from this many starting shapes and take the median. The default is the model's.

        Returns
        -------
        (N, P, 2) float32 array
            x, y, with pixel centres on integers.
        """
        pixels = as_pixels(image)
        rows = as_boxes((0, 0, pixels.shape[1], pixels.shape[0]) if boxes is None else boxes)
        workers = thread_count(threads)
        start = None if initial is None else self._initial_points(initial, len(rows), starts)
        if box_style is not None and box_style != self._box_style:
            rows = self._own_boxes(pixels, rows, box_style, workers)
        elif box_style is None and self._box_style == "300w" and start is None:
            rows = self._recognised_boxes(pixels, rows, workers)
        return self._model.fit(pixels, rows, start, starts, workers).astype(np.float32)

    def _own_boxes(
        self, pixels: Pixels, boxes: NDArray[np.float64], style: str, threads: int
    ) -> NDArray[np.float64]:
        """Redraw another detector's boxes: roughly by the usual offset, and then around a first fit."""
        if self._box_style is None:
            raise ValueError("box_style is for face models; this model was trained on boxes of its own")
        rough = restyle(boxes, style, self._box_style)
        return self._boxes_around(self._model.fit(pixels, rough, None, 1, threads), rough)

    def _boxes_around(self, points: NDArray[np.float64], rough: NDArray[np.float64]) -> NDArray[np.float64]:
        mean_corner, mean_extent = self.mean_shape.min(axis=0), np.ptp(self.mean_shape, axis=0)
        sizes = np.maximum(np.ptp(points, axis=1) / (mean_extent + 1e-6), rough[:, 2:] / 2)
        return np.hstack([points.min(axis=1) - mean_corner * sizes, sizes])

    def _recognised_boxes(
        self, pixels: Pixels, boxes: NDArray[np.float64], threads: int
    ) -> NDArray[np.float64]:
        """A tall box may take in the forehead. Keep the reading whose fit stays put when it is fitted again."""
        is_tall = boxes[:, 3] > _TALL * boxes[:, 2]
        if not is_tall.any():
            return boxes
        tall = boxes[is_tall]
        readings = np.vstack([tall, restyle(tall, "wider", "300w")])
        first = self._model.fit(pixels, readings, None, 1, threads)
        around = self._boxes_around(first, readings)
        gaps = np.linalg.norm(self._model.fit(pixels, around, None, 1, threads) - first, axis=2).mean(axis=1)
        as_own, as_wider = (gaps / around[:, 2]).reshape(2, -1)
        odds = (tall[:, 3] / tall[:, 2] / _EVEN).clip(0, 2) ** 7
        boxes[is_tall] = np.where((as_wider < odds * as_own)[:, None], readings[len(tall) :], tall)
        return boxes

    def _initial_points(self, initial: ArrayLike, count: int, starts: int | None) -> NDArray[np.float64]:
        points = np.array(initial, np.float64, ndmin=3)
        if points.shape != (count, self._point_count, 2):
            raise ValueError(
                f"initial must have shape {(count, self._point_count, 2)}, got {np.shape(initial)}"
            )
        if starts not in (None, 1):
            raise ValueError(f"initial gives one start, but starts is {starts}")
        return points

    def compact(self, leaf_bytes: int = DEFAULT_LEAF_BYTES) -> Self:
        """Return a smaller and faster model, with low-rank, quantised leaves of ``leaf_bytes`` on average."""
        levels = encode_levels(read_levels(self._arrays), leaf_bytes)
        return type(self)(with_levels(self.card, self._arrays, levels))

    def _export(self) -> memoryview:
        from mien.landmarks.dlib_dat import write_shape_predictor

        return write_shape_predictor(self._arrays)

    def __repr__(self) -> str:
        return f"<Landmarker: {self._point_count} points, {len(self._arrays['levels']) // 4} levels>"
