"""Labelled objects as the trainer keeps them: a grey crop each, and nothing more of the photo."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien.formats.dataset import Dataset, Floats, LabelledImage
from mien.imaging.images import Pixels, as_pixels
from mien.training.run import Run

# A crop reaches this many box sizes beyond the box and the points.
_MARGIN = 0.4
# Crops are thinned to share this many pixels, but never to a side below the least.
_PIXEL_BUDGET = 600e6
_LEAST_SIDE = 320


@dataclass(frozen=True)
class Objects:
    crops: list[Pixels]
    squares: NDArray[np.float64]  # (N, 4): x, y, width and height of the unit square in the crop
    shapes: Floats  # (N, P, 2) in unit coordinates, 0 where missing
    weights: Floats  # (N, P)
    sizes: NDArray[np.float64]  # (N, 2): the unit square's width and height in the photo

    def __len__(self) -> int:
        return len(self.crops)

    @property
    def mirrored(self) -> NDArray[np.bool_]:
        """A mirror image has a square of negative width."""
        return self.squares[:, 2] < 0

    def first(self, count: int) -> Objects:
        return Objects(*(column[:count] for column in vars(self).values()))

    def mean_shape(self) -> Floats:
        weights = self.weights[..., None].astype(np.float64)
        return np.asarray((self.shapes * weights).sum(axis=0) / weights.sum(axis=0), np.float32)

    def arrays(self) -> list[NDArray[Any]]:
        return [*self.crops, self.squares, self.shapes, self.weights]

    def with_mirror_images(self, partners: NDArray[np.intp]) -> Objects:
        """Follow each object by its mirror image, which is the same crop in a square that runs leftwards."""
        x, y, width, height = self.squares.T
        squares = np.stack([x + width, y, -width, height], axis=1)
        shapes = (self.shapes[:, partners] * (-1, 1) + (1, 0)).astype(np.float32)
        pairs = (
            (self.squares, squares),
            (self.shapes, shapes),
            (self.weights, self.weights[:, partners]),
            (self.sizes,) * 2,
        )
        merged = [np.stack(pair, axis=1).reshape(-1, *pair[0].shape[1:]) for pair in pairs]
        return Objects([crop for crop in self.crops for _ in range(2)], *merged)


def has_points(labelled: LabelledImage) -> bool:
    return bool(labelled.weights.any())


def load_objects(data: Dataset, grey_formula: int, box_inset: float, run: Run) -> Objects:
    side = max(_LEAST_SIDE, (_PIXEL_BUDGET / data.object_count) ** 0.5)

    def load(labelled: LabelledImage) -> list[tuple[Any, ...]]:
        pixels = as_pixels(labelled.image)
        found = []
        for box, points, weights in zip(
            labelled.object_boxes().astype(float), labelled.points, labelled.weights, strict=True
        ):
            if weights.any():
                origin, size = box[:2] + (box_inset - 1) / 2, np.maximum(box[2:] - box_inset, 1e-3)
                shape = np.nan_to_num((points - origin) / size).astype(np.float32)
                crop, square = _crop(pixels, origin, size, shape[weights > 0], side)
                found.append((_engine.to_grey(crop, grey_formula), square, shape, weights, size))
        return found

    crops, *columns = zip(*chain.from_iterable(run.load("Reading images", load, data.images)), strict=True)
    return Objects(list(crops), *map(np.array, columns))


def _crop(
    pixels: Pixels, origin: Any, size: Any, points: Floats, side: float
) -> tuple[Pixels, NDArray[np.float64]]:
    limit = np.array(pixels.shape[1::-1])
    low = np.minimum(points.min(axis=0), 0) - _MARGIN
    high = np.maximum(points.max(axis=0), 1) + _MARGIN
    start = np.floor(origin + low * size).clip(0, limit - 1).astype(int)
    end = np.ceil(origin + high * size + 1).clip(start + 1, limit).astype(int)
    # Skipping pixels, unlike averaging them, keeps the noise that fitting will meet.
    step = max(1, int(np.sqrt(np.prod(end - start)) / side + 0.5))
    (left, top), (right, bottom) = start, end
    return pixels[top:bottom:step, left:right:step], np.concatenate([origin - start, size]) / step
