"""The rectangle features of a window: listing them, and evaluating them on crops."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mien import _engine
from mien._base.workers import thread_count
from mien.detection.classic import RECTS_PER_FEATURE, Feature
from mien.imaging.images import ImageLike, Pixels, as_pixels

KINDS = ("haar", "tilted", "lbp")
MAX_FEATURES = 2_000_000
_LEAST_SIDE, _MOST_SIDE = 3, 256
# Cells across and down, and the cells that count against the rest.
_EDGES_AND_LINES = [(2, 1, [(1, 0)]), (1, 2, [(0, 1)]), (3, 1, [(1, 0)]), (1, 3, [(0, 1)])]
_CHECKER = (2, 2, [(0, 0), (1, 1)])


class Features:
    """A numbered list of features. Get one from `enumerate_features`.

    Attributes
    ----------
    window : (int, int)
    rects : (N, 3, 4) int32 array
        x, y, width, height. An LBP feature has one: the top-left cell of its 3x3 grid.
    weights : (N, 3) float32 array, or None for LBP
        0 for an unused rectangle.
    tilted : (N,) bool array
    """

    def __init__(
        self,
        window: tuple[int, int],
        rects: NDArray[np.int32],
        weights: NDArray[np.float32] | None,
        tilted: NDArray[np.bool_],
    ) -> None:
        self.window, self.rects, self.weights, self.tilted = window, rects, weights, tilted
        self._any_tilted = bool(tilted.any())
        self._compiled = _engine.FeatureSet(
            window, np.column_stack([rects.reshape(len(rects), -1), tilted]), weights
        )

    def __len__(self) -> int:
        return len(self.rects)

    def __getitem__(self, index: int) -> Feature:
        count = 1 if self.weights is None else np.count_nonzero(self.weights[index])
        weights = [] if self.weights is None else self.weights[index, :count].tolist()
        return Feature(
            [tuple(rect) for rect in self.rects[index, :count].tolist()], weights, bool(self.tilted[index])
        )

    def evaluate(
        self,
        crops: Iterable[ImageLike],
        indices: ArrayLike | None = None,
        *,
        normalise: bool = True,
        threads: int | None = None,
    ) -> NDArray[np.float32]:
        """Return each crop's value of each feature, as the scan computes it.

        Parameters
        ----------
        crops : sequence of images
            Each is resized to the window.
        indices : sequence of int, optional
            The features wanted. The default is all.
        normalise : bool
            Divide Haar values by the area and standard deviation of the window inset by one pixel.

        Returns
        -------
        (crops, features) float32 array
            Weighted rectangle sums, or LBP codes.

        Examples
        --------
        >>> enumerate_features((24, 24)).evaluate(np.zeros((5, 24, 24), np.uint8), [0, 1]).shape
        (5, 2)
        """
        chosen = np.arange(len(self), dtype=np.int32)
        chosen = chosen if indices is None else chosen[np.asarray(indices)].ravel()
        windows = np.array([_engine.resize(as_pixels(crop), *self.window) for crop in crops], np.uint8)
        workers = thread_count(threads)
        return self._compiled.values(
            self._prepare(windows.reshape(-1, *self.window[::-1]), workers, normalise), chosen, workers
        ).T

    def _prepare(self, windows: Pixels, threads: int, normalise: bool = True) -> _engine.WindowSet:
        return _engine.WindowSet(windows, self._any_tilted, normalise, threads)


def check_window(window: ArrayLike) -> tuple[int, int]:
    sides = np.asarray(window)
    if (
        sides.shape != (2,)
        or sides.dtype.kind not in "iu"
        or sides.min() < _LEAST_SIDE
        or sides.max() > _MOST_SIDE
    ):
        raise ValueError(
            f"window must be a width and a height from {_LEAST_SIDE} to {_MOST_SIDE}, got {window!r}"
        )
    return int(sides[0]), int(sides[1])


def enumerate_features(window: tuple[int, int], kind: str = "haar") -> Features:
    """List every feature of a window.

    Parameters
    ----------
    window : (int, int)
        Width and height. If it has over two million features, they are listed on a coarser grid.
    kind : {"haar", "tilted", "lbp"}
        "haar" has the two-, three- and four-rectangle features of Viola and Jones. "tilted" adds the two- and
        three-rectangle ones at 45 degrees.

    Examples
    --------
    >>> len(enumerate_features((24, 24)))
    162336
    """
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}, got {kind!r}")
    window = check_window(window)
    patterns = [
        (*pattern, False) for pattern in ([(3, 3, [])] if kind == "lbp" else [*_EDGES_AND_LINES, _CHECKER])
    ]
    patterns += [(*pattern, True) for pattern in _EDGES_AND_LINES if kind == "tilted"]
    # A pattern of a x b cells has about (area)^2 / 4ab places and sizes.
    estimate = sum(
        (window[0] * window[1]) ** 2 / (4 * across * down) / (1 + 5 * tilt)
        for across, down, _, tilt in patterns
    )
    step = int(np.ceil((estimate / MAX_FEATURES) ** 0.25))
    rects, weights, tilted = [], [], []
    for across, down, marked, tilt in patterns:
        x, y, width, height = _cells(window, across, down, tilt, step)
        own = np.zeros((len(x), RECTS_PER_FEATURE, 4), np.int32)
        own[:, 0] = np.column_stack(
            [x, y, width * across, height * down] if marked else [x, y, width, height]
        )
        for slot, (column, row) in enumerate(marked, 1):
            along, below = column * width, row * height
            own[:, slot] = np.column_stack(
                [x + along - below * tilt, y + below + along * tilt, width, height]
            )
        rects.append(own)
        weights.append(
            np.tile(
                [-1, *(across * down / len(marked) for _ in marked), 0, 0][:RECTS_PER_FEATURE], (len(x), 1)
            )
        )
        tilted.append(np.full(len(x), tilt))
    all_weights = None if kind == "lbp" else np.concatenate(weights).astype(np.float32)
    return Features(window, np.concatenate(rects), all_weights, np.concatenate(tilted))


def _cells(
    window: tuple[int, int], across: int, down: int, tilted: bool, step: int
) -> tuple[NDArray[np.intp], ...]:
    """Return the corner and the cell size of each pattern of ``across`` by ``down`` cells that fits."""
    height, width, y, x = np.ogrid[
        step : window[1] // down + 1 : step,
        step : window[0] // across + 1 : step,
        : window[1] : step,
        : window[0] : step,
    ]
    fits = (x + width * across <= window[0]) & (y + height * down + tilted * width * across <= window[1])
    heights, widths, ys, xs = np.nonzero(fits & (x >= tilted * height * down))
    return xs * step, ys * step, (widths + 1) * step, (heights + 1) * step
