"""A soft cascade as Python objects, and its arrays in a .mien file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien._base.model import Arrays, Card, pack
from mien.detection.detector import SHAPE_COLUMNS, SOFT_KIND

Bytes = NDArray[np.uint8]

DEPTH, LEAVES = 4, 16
CHANNELS, POOLS = 16, 3
ZERO_PLANE = CHANNELS * POOLS
BYTE_BIAS = 128
MOVE_OUTPUTS = 5
FERNS_PER_CHECK = 8
TEST_BYTES = 7


def cells_across(planes: NDArray[Any]) -> NDArray[Any]:
    return np.where(planes == ZERO_PLANE, 1, 1 << planes // CHANNELS)


@dataclass(frozen=True)
class Ferns:
    tests: Bytes
    """(N, 4, 7): the plane, x and y of two cells, and the biased threshold of their difference."""
    leaves: Bytes
    """(N, outputs, 16), biased."""
    units: NDArray[np.float32]
    """(outputs,): what a leaf of 1 is worth."""

    @classmethod
    def empty(cls, units: Any) -> Self:
        units = np.array(units, np.float32, ndmin=1)
        return cls(
            np.empty((0, DEPTH, TEST_BYTES), np.uint8), np.empty((0, len(units), LEAVES), np.uint8), units
        )

    def __len__(self) -> int:
        return len(self.tests)

    def __getitem__(self, part: slice) -> Ferns:
        return Ferns(self.tests[part], self.leaves[part], self.units)

    def __add__(self, more: Ferns) -> Ferns:
        return Ferns(
            np.concatenate([self.tests, more.tests]), np.concatenate([self.leaves, more.leaves]), self.units
        )


@dataclass(frozen=True)
class Frame:
    """A window of cells, two pixels each, in which an object spans ``object_pixels``."""

    columns: int
    rows: int
    object_pixels: float

    @cached_property
    def engine(self) -> _engine.PatchFrame:
        return _engine.PatchFrame(self.columns, self.rows, self.object_pixels)

    def sums(
        self, ferns: Ferns, patches: Bytes, threads: int, rows: NDArray[np.intp] | None = None
    ) -> NDArray[np.float32]:
        """(N, outputs), for all patches or some ``rows``."""
        chosen = np.arange(len(patches)) if rows is None else rows
        return self.engine.sums(patches, chosen, ferns.tests, ferns.leaves, ferns.units, threads)


@dataclass(frozen=True)
class SoftStage:
    frame: Frame
    judge: Ferns
    mover: Ferns = field(default_factory=lambda: Ferns.empty(np.zeros(MOVE_OUTPUTS)))
    threshold: float = -1e6
    looks: int = 1
    sides: int = 1


@dataclass(frozen=True)
class SoftStages:
    window: tuple[int, int]
    stages: tuple[SoftStage, ...]
    rejections: tuple[int, ...] = ()

    def pack(self, card: Card, others: Mapping[str, Any]) -> _engine.Container:
        forests = [ferns for stage in self.stages for ferns in (stage.judge, stage.mover)]
        shapes = [
            (each.frame.columns, each.frame.rows, len(each.judge), len(each.mover), each.looks, each.sides)
            for each in self.stages
        ]
        numbers = [
            (each.frame.object_pixels, each.threshold, *each.judge.units, *each.mover.units)
            for each in self.stages
        ]
        arrays = {
            "window_width": self.window[0],
            "window_height": self.window[1],
            "stage_shapes": np.array(shapes, np.int32),
            "stage_numbers": np.array(numbers, np.float32),
            "tests": np.concatenate([ferns.tests.ravel() for ferns in forests]),
            "leaves": np.concatenate([ferns.leaves.ravel() for ferns in forests]),
            "rejections": np.array(self.rejections, np.int16),
        }
        return pack(SOFT_KIND, card, {**others, **arrays})

    def look(
        self, patches: Bytes, threads: int, step: int = 1
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The last stage's scores and moves, for one patch in each ``step``."""
        cascade = _engine.SoftCascade(self.pack({}, {"scale_factor": 2.0, "min_score": 0.0}))
        return _engine.last_stage_look(cascade, patches, np.arange(0, len(patches), step), threads)

    @classmethod
    def unpack(cls, arrays: Arrays) -> Self:
        """From the arrays of a model that the engine has accepted."""
        tests, leaves = arrays["tests"].reshape(-1, DEPTH, TEST_BYTES), arrays["leaves"].reshape(-1, LEAVES)
        shapes = arrays["stage_shapes"].reshape(-1, SHAPE_COLUMNS).tolist()
        stages = []
        for (columns, rows, *counts, looks, sides), numbers in zip(
            shapes, arrays["stage_numbers"].reshape(len(shapes), -1), strict=True
        ):
            forests = []
            for count, units in zip(counts, (numbers[2:3], numbers[3:]), strict=True):
                own_tests, tests = np.split(tests, [count])
                own_leaves, leaves = np.split(leaves, [count * len(units)])
                forests.append(Ferns(own_tests, own_leaves.reshape(count, len(units), LEAVES), units))
            pixels, threshold = numbers[:2].tolist()
            stages.append(
                SoftStage(Frame(columns, rows, pixels), forests[0], forests[1], threshold, looks, sides)
            )
        window = int(arrays["window_width"][0]), int(arrays["window_height"][0])
        return cls(window, tuple(stages), tuple(arrays["rejections"].tolist()))
