"""Training samples: an object, a box on it, and a shape on its way to the true one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien.formats.dataset import Floats
from mien.training.landmarks.objects import Objects
from mien.training.landmarks.settings import Settings

# The standard deviations of the changes to a box and its start, at a jitter of 1.
_SHIFT = 0.08
_LOG_SCALE = 0.07
_LOG_ASPECT = 0.03
_RADIANS = 0.15


def as_complex(shapes: Floats) -> NDArray[np.complex64]:
    """View (..., 2) coordinates as complex numbers, in which a similarity is one multiplication."""
    return shapes.view(np.complex64)[..., 0]


@dataclass(frozen=True)
class Samples:
    engine: _engine.ShapeSamples
    shapes: Floats  # (N, P, 2), advanced level by level
    targets: Floats  # (N, P, 2)
    weights: Floats | None  # (N, P), or None if all are 1
    mirrored: NDArray[np.bool_]  # (N,)

    def cancel_mirror_bias(self) -> None:
        """Shift the mirror images' targets so that their mean residual equals the originals'.

        Labels can lean to one side, if only by half a pixel. In a mirror image they lean the other way, and a model
        of both would miss every real label by that much.
        """
        weights = np.ones((len(self.shapes), 1), np.float32) if self.weights is None else self.weights
        residuals = as_complex(self.targets - self.shapes) * weights
        original, mirrored = (
            residuals[half].sum(axis=0) / (weights[half].sum(axis=0) + 1)
            for half in (~self.mirrored, self.mirrored)
        )
        as_complex(self.targets)[self.mirrored] += original - mirrored


def samples_from_mean(objects: Objects, mean: Floats) -> Samples:
    """One sample for each object, as `Landmarker.fit` would start it."""
    engine = _engine.ShapeSamples(objects.crops, np.arange(len(objects), dtype=np.int32), objects.squares)
    starts = np.tile(mean, (len(objects), 1, 1))
    return Samples(engine, starts, objects.shapes, objects.weights, objects.mirrored)


def draw_samples(objects: Objects, settings: Settings, random: np.random.Generator) -> Samples:
    """``settings.oversampling`` samples for each object. Those of one object stay together, for the cache."""
    owners = np.repeat(np.arange(len(objects), dtype=np.int32), settings.oversampling)
    shapes = _starts(objects, settings, random)
    squares, targets = objects.squares[owners], objects.shapes[owners]
    if settings.jitter:
        noise = settings.jitter * random.standard_normal((5, len(owners), 1), np.float32)
        growth, stretch, across, down, turn = noise
        scale = np.exp(_LOG_SCALE * growth + _LOG_ASPECT * stretch * np.array([1, -1], np.float32))
        corner = _SHIFT * np.hstack([across, down]) + (1 - scale) / 2
        squares = np.hstack([squares[:, :2] + corner * squares[:, 2:], squares[:, 2:] * scale])
        targets -= corner[:, None]
        targets /= scale[:, None]
        # Pixels are read relative to the shape, so turning the start is as good as turning the photo.
        points = as_complex(shapes)
        centres = points.mean(axis=1, keepdims=True)
        points -= centres
        points *= np.exp(1j * _RADIANS * turn)
        points += centres
    weights = None if (objects.weights == 1).all() else objects.weights[owners]
    engine = _engine.ShapeSamples(objects.crops, owners, squares)
    return Samples(engine, shapes, targets, weights, objects.mirrored[owners])


def completed_shapes(objects: Objects) -> Floats:
    """Trust each point by its weight, and otherwise the mean shape, moved to where the object's points are."""
    mean, weights = objects.mean_shape(), objects.weights[..., None]
    shift = ((objects.shapes - mean) * weights).sum(axis=1, keepdims=True) / weights.sum(
        axis=1, keepdims=True
    )
    return np.asarray(weights * objects.shapes + (1 - weights) * (mean + shift), np.float32)


def _starts(objects: Objects, settings: Settings, random: np.random.Generator) -> Floats:
    shapes, count, each = completed_shapes(objects), len(objects), settings.oversampling
    if settings.start_from == "others":
        return np.asarray(shapes[other_indices(count, each, random).ravel()])
    # Each start is a weighted mean of two objects' shapes, except that every object gets the mean shape once.
    share = random.uniform(0.1, 1.1, (2, count * each, 1, 1)).astype(np.float32)
    starts = shapes[random.integers(count, size=count * each)]
    starts *= share[0]
    starts += share[1] * shapes[random.integers(count, size=count * each)]
    starts /= share.sum(axis=0)
    starts[::each] = objects.mean_shape()
    return starts


def other_indices(count: int, each: int, random: np.random.Generator) -> NDArray[Any]:
    """For each index below ``count``, draw ``each`` others without replacement, until they run out."""
    others = max(count - 1, 1)
    steps = [np.resize(random.choice(others, min(each, others), replace=False), each) for _ in range(count)]
    return np.asarray((np.arange(count)[:, None] + 1 + steps) % count)
