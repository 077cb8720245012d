"""The rectangle features of a window: listing them, and evaluating them on crops."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mien import _engine
from mien._base.workers import thread_count
from mien.imaging.images import ImageLike, Pixels, as_pixels

type Rect = tuple[int, int, int, int]

MAX_FEATURES = 2_000_000
_LEAST_SIDE, _MOST_SIDE = 3, 256
# About this share of a pattern's upright places and sizes also fit when it is tilted.
_TILTED_SHARE = 1 / 6


class Feature(NamedTuple):
    """Weighted rectangles (Haar), or the top-left cell of a 3x3 grid and no weights (LBP)."""

    rects: Sequence[Rect]
    weights: Sequence[float] = ()
    tilted: bool = False


class _Pattern(NamedTuple):
    """A grid of equal cells. A Haar feature weighs the ``marked`` ones, by column and row, against the rest."""

    across: int
    down: int
    marked: Sequence[tuple[int, int]] = ()
    tilted: bool = False


_EDGES = [_Pattern(2, 1, [(1, 0)]), _Pattern(1, 2, [(0, 1)])]
_LINES = [_Pattern(3, 1, [(1, 0)]), _Pattern(1, 3, [(0, 1)])]
_UPRIGHT = [*_EDGES, *_LINES, _Pattern(2, 2, [(0, 0), (1, 1)])]
_TILTED = [pattern._replace(tilted=True) for pattern in _EDGES + _LINES]
_PATTERNS = {"haar": _UPRIGHT, "tilted": _UPRIGHT + _TILTED, "lbp": [_Pattern(3, 3)]}
KINDS = tuple(_PATTERNS)


@dataclass(eq=False, repr=False)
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

    Examples
    --------
    >>> mien.enumerate_features((24, 24))[0]
    Feature(rects=[(0, 0, 2, 1), (1, 0, 1, 1)], weights=[-1.0, 2.0], tilted=False)
    """

    window: tuple[int, int]
    rects: NDArray[np.int32]
    weights: NDArray[np.float32] | None
    tilted: NDArray[np.bool_]

    def __post_init__(self) -> None:
        self._any_tilted = bool(self.tilted.any())
        rows = np.column_stack([self.rects.reshape(len(self), -1), self.tilted])
        self._compiled = _engine.FeatureSet(self.window, rows, self.weights)

    def __len__(self) -> int:
        return len(self.rects)

    def __getitem__(self, index: int) -> Feature:
        count = 1 if self.weights is None else np.count_nonzero(self.weights[index])
        weights = [] if self.weights is None else self.weights[index, :count].tolist()
        rects = [tuple(rect) for rect in self.rects[index, :count].tolist()]
        return Feature(rects, weights, bool(self.tilted[index]))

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
        threads : int, optional
            The default is all cores.

        Returns
        -------
        (crops, features) float32 array
            Weighted rectangle sums, or LBP codes.

        Examples
        --------
        >>> mien.enumerate_features((24, 24)).evaluate(np.zeros((5, 24, 24), np.uint8), [0, 1]).shape
        (5, 2)
        """
        chosen = np.arange(len(self), dtype=np.int32)
        chosen = chosen if indices is None else chosen[np.asarray(indices)].ravel()
        windows = np.array([_engine.resize(as_pixels(crop), *self.window) for crop in crops], np.uint8)
        workers = thread_count(threads)
        prepared = self._prepare(windows.reshape(-1, *self.window[::-1]), workers, normalise)
        return self._compiled.values(prepared, chosen, workers).T

    def _prepare(self, windows: Pixels, threads: int, normalise: bool = True) -> _engine.WindowSet:
        return _engine.WindowSet(windows, self._any_tilted, normalise, threads)


def check_window(window: ArrayLike) -> tuple[int, int]:
    sides = np.asarray(window)
    is_pair = sides.shape == (2,) and sides.dtype.kind in "iu"
    if not is_pair or sides.min() < _LEAST_SIDE or sides.max() > _MOST_SIDE:
        limits = f"from {_LEAST_SIDE} to {_MOST_SIDE}"
        raise ValueError(f"window must be a width and a height {limits}, got {window!r}")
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

    Returns
    -------
    Features

    Examples
    --------
    >>> len(mien.enumerate_features((24, 24)))
    162336
    """
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}, got {kind!r}")
    width, height = window = check_window(window)
    patterns = _PATTERNS[kind]
    # A pattern of a x b cells has about area^2 / 4ab places and sizes. A grid divides that by step^4.
    share = sum((_TILTED_SHARE if each.tilted else 1) / (4 * each.across * each.down) for each in patterns)
    step = int(np.ceil((share * (width * height) ** 2 / MAX_FEATURES) ** 0.25))
    rects = [_placements(pattern, window, step) for pattern in patterns]
    counts = [len(each) for each in rects]
    weights = None if kind == "lbp" else np.repeat([_weights(each) for each in patterns], counts, axis=0)
    tilted = np.repeat([pattern.tilted for pattern in patterns], counts)
    return Features(window, np.concatenate(rects), weights, tilted)


def _weights(pattern: _Pattern) -> NDArray[np.float32]:
    """The whole grid counts against the marked cells, so that a flat patch has the value 0."""
    weights = np.zeros(_engine.RECTS_PER_FEATURE, np.float32)
    weights[0] = -1
    weights[1 : 1 + len(pattern.marked)] = pattern.across * pattern.down / len(pattern.marked)
    return weights


def _placements(pattern: _Pattern, window: tuple[int, int], step: int) -> NDArray[np.int32]:
    """Return the rectangles of a pattern at each place and cell size that fits the window."""
    (window_width, window_height), (across, down, marked, tilted) = window, pattern
    heights = np.arange(step, window_height // down + 1, step)
    widths = np.arange(step, window_width // across + 1, step)
    height, width, y, x = np.ix_(heights, widths, range(0, window_height, step), range(0, window_width, step))
    # A tilted rectangle's width also runs down, and its height also runs to the left.
    left, bottom = x - tilted * height * down, y + height * down + tilted * width * across
    fits = (left >= 0) & (x + width * across <= window_width) & (bottom <= window_height)
    height, width, y, x = (np.broadcast_to(each, fits.shape)[fits] for each in (height, width, y, x))
    rects = np.zeros((len(x), _engine.RECTS_PER_FEATURE, 4), np.int32)
    rects[:, 0] = np.column_stack([x, y, width * across, height * down] if marked else [x, y, width, height])
    for slot, (column, row) in enumerate(marked, 1):
        along, below = column * width, row * height
        rects[:, slot] = np.column_stack(
            [x + along - below * tilted, y + below + along * tilted, width, height]
        )
    return rects
