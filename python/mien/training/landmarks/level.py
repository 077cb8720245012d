"""Growing one level of the cascade."""

import math
from collections.abc import Callable, Iterator
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien.formats.dataset import Floats
from mien.imaging.images import Pixels
from mien.landmarks.forests import Level
from mien.landmarks.landmarker import Landmarker
from mien.landmarks.leaf_codes import encode
from mien.training.landmarks.samples import Samples, as_complex
from mien.training.landmarks.settings import LEVEL_STREAM, Settings
from mien.training.run import Run

# Trees are grown in batches. Each batch gets a new sketch of the residuals, and with focus another part of the shape.
_BATCH, _FOCUSED_BATCH = 100, 16
# With focus, from the first level to the last, in sizes of the shape: how far pixels lie from their points, and how
# large a part a batch of trees attends to.
_PIXEL_SPREAD = (0.15, 0.03)
_PART_RADIUS = (0.4, 0.12)
# With focus, the strongest directions of the residuals (points sliding along an outline, which no pixel can tell)
# count a little less.
_WHITENING = 0.15
# A point with a smaller share in a batch's part of the shape is left out of its sketch.
_LEAST_SHARE = 0.02
# A mean shape with a smaller extent, such as a single point, is given the usual size instead.
_LEAST_EXTENT, _USUAL_SIZE = 0.05, 0.5
_ROWS_FOR_STATISTICS = 8000
_UNIFORM_REACH = 64
# Thresholds nearer to zero than a sample's own difference split more evenly.
_THRESHOLD_SHARE = 0.4
_LEAST_SEARCHED_BLOCKS = 16


class LevelGrower:
    """Grows one level. ``blank`` is a model without levels: it has the mean shape and the way of reading images."""

    def __init__(self, index: int, blank: Landmarker, samples: Samples, settings: Settings, run: Run) -> None:
        self.settings, self.mean = settings, blank.mean_shape
        self.random, self.threads = run.random(LEVEL_STREAM, index), run.threads
        extent = np.ptp(self.mean, axis=0).max()
        self.size = extent if extent > _LEAST_EXTENT else _USUAL_SIZE
        self.spread, self.radius = (
            self.size * np.geomspace(*ends, settings.levels)[index] for ends in (_PIXEL_SPREAD, _PART_RADIUS)
        )
        self.places = self._draw_pool().astype(np.float32)
        self.anchors = _distances(self.places, self.mean).argmin(axis=1).astype(np.int32)
        self.offsets = self.places - self.mean[self.anchors]
        self.pixels, turns = samples.engine.read(
            blank._model, samples.shapes, self.anchors, self.offsets, run.threads
        )
        residuals = samples.targets - samples.shapes
        if settings.rotate_leaves:
            as_complex(residuals)[...] /= np.where(turns.any(axis=1), as_complex(turns), 1)[:, None]
        self.residuals = residuals.reshape(len(residuals), -1)
        self.weights = None if samples.weights is None else np.repeat(samples.weights, 2, axis=1)
        if settings.search_share < 1:
            self._shuffle()
        self.statistics_rows = slice(0, len(residuals), math.ceil(len(residuals) / _ROWS_FOR_STATISTICS))

    def grow(self, on_trees: Callable[[int], None]) -> Level:
        """``on_trees`` hears how many trees are done."""
        settings = self.settings
        weights = len(self.residuals) if self.weights is None else self.weights.sum(axis=0, dtype=np.float64)
        start = (self._weighted_residuals().sum(axis=0, dtype=np.float64) / weights).astype(np.float32)
        self.residuals -= start
        rule = settings.shrinkage, settings.ridge, settings.averaged
        covariance = (
            np.cov(self.pixels[:, self.statistics_rows]).astype(np.float32)
            if settings.method == "correlation"
            else None
        )
        pair_odds = self._pair_odds()
        leaves = np.zeros((settings.trees, 2**settings.depth, self.residuals.shape[1]), np.float32)
        splits = []
        batch = _round_up(_FOCUSED_BATCH if settings.focus else _BATCH, settings.averaged)
        for first, (point_shares, pixel_shares) in zip(
            range(0, settings.trees, batch), self._parts(), strict=False
        ):
            trees = min(batch, settings.trees - first)
            sketch = self._sketch(point_shares)
            proposals = self._propose(pair_odds * np.outer(pixel_shares, pixel_shares), trees)
            correlation = (
                None if covariance is None else (self._directions(trees, sketch.shape[1]), covariance)
            )
            own_splits, reached = _engine.grow_trees(
                self.pixels,
                sketch,
                proposals,
                self._searched_blocks(trees),
                rule,
                settings.method != "trees",
                correlation,
                self.threads,
            )
            _engine.fit_leaves(
                reached, self.residuals, self.weights, leaves[first : first + trees], rule, self.threads
            )
            splits.append(own_splits)
            on_trees(first + trees)
        leaves[0] += start
        level = Level(self.anchors, self.offsets, np.concatenate(splits), leaves)
        return encode(level, settings.leaf_bytes) if settings.leaf_bytes else level

    def _shuffle(self) -> None:
        """Samples come image by image, and a split that is scored on a few whole images generalises worse."""
        order = self.random.permutation(len(self.residuals))
        self.pixels[:, : len(order)] = self.pixels.take(order, axis=1)
        self.residuals = self.residuals[order]
        self.weights = None if self.weights is None else self.weights[order]

    def _weighted_residuals(self) -> Floats:
        return self.residuals if self.weights is None else self.residuals * self.weights

    def _draw_pool(self) -> NDArray[np.float64]:
        shape = self.settings.pool, 2
        if self.settings.focus:
            return self.random.normal(
                self.mean[np.resize(self.random.permutation(len(self.mean)), shape[0])], self.spread
            )
        # Points in a row would otherwise leave the pool no area.
        reach = np.maximum(np.ptp(self.mean, axis=0), self.size / 4) / 2
        centre = (self.mean.min(axis=0) + self.mean.max(axis=0)) / 2
        return self.random.uniform(centre - reach, centre + reach, shape)

    def _parts(self) -> Iterator[tuple[NDArray[np.floating], NDArray[np.floating]]]:
        """Yield how much each point and pixel matters to a batch. Each part lies far from those before it."""
        if not self.settings.focus:
            yield from repeat((np.ones(len(self.mean)), np.ones(len(self.places))))
        centres = [self.random.integers(len(self.mean))]
        while True:
            points, pixels = (
                _distances(each, self.mean[centres[-1:]])[:, 0] / self.radius
                for each in (self.mean, self.places)
            )
            yield np.exp(-(points**2) / 2), np.exp(-(pixels**2) / 4) + 1e-9
            gaps = _distances(self.mean, self.mean[centres]).min(axis=1)
            centres = [*centres, gaps.argmax()] if gaps.any() else [self.random.integers(len(self.mean))]

    def _pair_odds(self) -> NDArray[np.float64]:
        distances = _distances(self.places, self.places).astype(np.float64)
        np.fill_diagonal(distances, np.inf)
        prior = self.settings.prior
        return np.asarray(
            np.exp((distances.min() - distances) / prior) if prior else np.isfinite(distances), float
        )

    def _propose(self, odds: NDArray[np.float64], trees: int) -> NDArray[np.int16]:
        settings, random = self.settings, self.random
        shape = trees, settings.depth, 1 if settings.method == "correlation" else settings.candidates
        running = np.cumsum(odds)
        first, second = np.divmod(
            np.searchsorted(running[:-1], running[-1] * random.random(shape), "right"), len(odds)
        )
        if settings.method == "correlation":
            thresholds = random.integers(-_UNIFORM_REACH // 2, _UNIFORM_REACH // 2, shape)
        elif settings.thresholds == "uniform":
            thresholds = random.integers(-_UNIFORM_REACH, _UNIFORM_REACH, shape)
        else:
            sample = random.integers(len(self.residuals), size=shape)
            thresholds = (
                _THRESHOLD_SHARE * (self.pixels[first, sample].astype(int) - self.pixels[second, sample])
            ).astype(int)
        return np.stack([first, second, thresholds], axis=-1).astype(np.int16)

    def _directions(self, trees: int, width: int) -> Floats:
        directions = self.random.standard_normal((trees, self.settings.depth, width), np.float32)
        directions[..., -1] = 0
        return directions

    def _searched_blocks(self, trees: int) -> Pixels:
        blocks = self.pixels.shape[1] // _engine.SAMPLE_BLOCK
        chosen = np.arange(blocks) < max(self.settings.search_share * blocks, _LEAST_SEARCHED_BLOCKS)
        return self.random.permuted(np.tile(chosen, (trees, 1)), axis=1).astype(np.uint8)

    def _sketch(self, point_shares: NDArray[np.floating]) -> Floats:
        """Project the weighted residuals on their principal directions. The last column is the sample's weight."""
        weighted, shares = self._weighted_residuals(), np.repeat(point_shares, 2).astype(np.float32)
        used = np.flatnonzero(shares > _LEAST_SHARE)
        some = weighted[self.statistics_rows][:, used] * shares[used]
        strengths, vectors = (
            each[..., ::-1][..., : self.settings.sketch] for each in np.linalg.eigh(some.T @ some)
        )
        width = _round_up(len(strengths) + 1, _engine.SKETCH_STEP)
        whitening = (np.maximum(strengths / (strengths[0] + 1e-30), 1e-6)) ** (
            -_WHITENING * self.settings.focus
        )
        projection = np.zeros((len(shares), width), np.float32)
        projection[used, : len(strengths)] = vectors * whitening * shares[used, None]
        sketch = np.zeros((self.pixels.shape[1], width), np.float32)
        np.matmul(weighted, projection, out=sketch[: len(weighted)])
        sketch[: len(weighted), -1] = 1 if self.weights is None else self.weights @ (shares / shares.sum())
        return sketch


def _round_up(count: int, multiple: int) -> int:
    return math.ceil(count / multiple) * multiple


def _distances(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.abs(as_complex(first)[:, None] - as_complex(second)))
