"""A landmark model's levels as arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mien._base.model import Arrays, Card, pack
from mien._engine import Container

KIND = "shape model"
ARRAY_TYPES = {
    "anchors": np.int32,
    "offsets": np.float32,
    "splits": np.int16,
    "leaves": np.float32,
    "codes": np.uint8,
    "scales": np.float32,
    "directions": np.int16,
    "constants": np.float32,
}


class Level(NamedTuple):
    """One forest of K trees with L leaves each: either whole ``leaves``, or the four arrays of B-byte codes."""

    anchors: NDArray[np.int32]  # (pool,)
    offsets: NDArray[np.float32]  # (pool, 2)
    splits: NDArray[np.int16]  # (K, 3, L - 1): first pixels, second pixels, thresholds
    leaves: NDArray[np.float32] | None = None  # (K, L, 2P)
    codes: NDArray[np.uint8] | None = None  # (K, L, B)
    scales: NDArray[np.float32] | None = None  # (2B,)
    directions: NDArray[np.int16] | None = None  # (B, 2P, 2)
    constants: NDArray[np.float32] | None = None  # (2P,)

    @property
    def code_bytes(self) -> int:
        return 0 if self.codes is None else int(self.codes.shape[2])

    @property
    def depth(self) -> int:
        return int(self.splits.shape[2]).bit_length()


def level_sizes(arrays: Arrays) -> NDArray[np.int32]:
    """A row for each level: the pixels in its pool, its trees, their depth, and the bytes of a coded leaf."""
    return arrays["levels"].reshape(-1, 4)


def read_levels(arrays: Arrays) -> list[Level]:
    """Cut a checked model's flat arrays into levels, without copying."""
    rest = {name: arrays[name] for name in ARRAY_TYPES}
    coordinates = len(arrays["mean_shape"])
    levels = []
    for pool, trees, depth, size in level_sizes(arrays).tolist():
        shapes: dict[str, tuple[int, ...]] = {
            "anchors": (pool,),
            "offsets": (pool, 2),
            "splits": (trees, 3, 2**depth - 1),
        }
        if size:
            shapes |= {"codes": (trees, 2**depth, size), "scales": (2 * size,)}
            shapes |= {"directions": (size, coordinates, 2), "constants": (coordinates,)}
        else:
            shapes["leaves"] = (trees, 2**depth, coordinates)
        parts = {}
        for name, shape in shapes.items():
            own, rest[name] = np.split(rest[name], [int(np.prod(shape))])
            parts[name] = own.reshape(shape)
        levels.append(Level(**parts))
    return levels


def with_levels(card: Card, others: Mapping[str, Any], levels: Sequence[Level]) -> Container:
    """Build a model from its levels and its other arrays."""
    arrays = dict(others)
    sizes = [(len(level.anchors), len(level.splits), level.depth, level.code_bytes) for level in levels]
    arrays["levels"] = np.array(sizes, np.int32)
    for name, dtype in ARRAY_TYPES.items():
        parts = [part.ravel() for level in levels if (part := getattr(level, name)) is not None]
        arrays[name] = np.concatenate([np.empty(0, dtype), *parts], dtype=dtype)
    return pack(KIND, card, arrays)
