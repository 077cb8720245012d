"""A soft cascade of ferns, as Python values and as the flat arrays of a .mien file.

A fern is a decision tree that asks the same question all across a level. Each question, or test, compares two cells
of a patch's feature planes. docs/formats.md defines the planes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien._base.model import Arrays, Card, pack
from mien._engine import CHANNELS, FERN_DEPTH, FERN_LEAVES, MOVE_OUTPUTS, ZERO_PLANE
from mien.errors import ModelError
from mien.imaging.features import Feature, Rect

type Bytes = NDArray[np.uint8]
type Floats = NDArray[np.float32]
type Tests = NDArray[np.void]

PIXELS_PER_CELL = 2


def dtype_of_tests(number: type) -> np.dtype[np.void]:
    """A test asks whether its first cell less its second exceeds the threshold, which has `BYTE_BIAS` added."""
    cell = [("plane", number), ("xy", number, 2)]
    return np.dtype([("first", cell), ("second", cell), ("threshold", number)])


TEST = dtype_of_tests(np.uint8)
_VALUES_PER_STAGE, _REJECTION_ROWS = 3, 3


def bytes_of_tests(tests: Tests) -> Bytes:
    """Return a row for each test, as the engine takes them."""
    return tests.reshape(-1, 1).view(np.uint8)


def cells_across(planes: NDArray[Any]) -> NDArray[Any]:
    """Return the side of the square of cells that an entry of each plane is the mean of."""
    return np.asarray(np.where(planes == ZERO_PLANE, 1, 1 << planes // CHANNELS))


@dataclass(frozen=True)
class PatchGeometry:
    """The window of cells that a stage reads, and an object's size in it: the square root of its area, in pixels."""

    columns: int
    rows: int
    object_pixels: float
    colour: bool = True

    @cached_property
    def engine(self) -> _engine.PatchGeometry:
        return _engine.PatchGeometry(self.columns, self.rows, self.object_pixels, self.colour)

    def reach(
        self, tests: Tests, patches: Bytes, threads: int, rows: NDArray[np.intp] | None = None
    ) -> Bytes:
        """Return the (ferns, N) leaves that the patches reach: all of them, or some ``rows``."""
        chosen = np.arange(len(patches)) if rows is None else rows
        return self.engine.reach(patches, chosen, bytes_of_tests(tests), threads)


@dataclass(frozen=True)
class SoftStage:
    """docs/formats.md says how a stage's leaves become a score and a move."""

    geometry: PatchGeometry
    tests: Tests
    """(ferns, FERN_DEPTH), of dtype `TEST`."""
    leaves: Bytes
    """(ferns, FERN_LEAVES, bytes of a code), with `BYTE_BIAS` added."""
    expansion: Floats
    """(bytes of a code + 1, outputs). The scan has no outputs, because its leaves are scores."""
    views: int
    backgrounds: int
    threshold: float = -1e6
    """A candidate with a lower score is rejected."""
    score_unit: float = 1.0
    iterations: int = 1
    settling: int = 0
    """The first iterations, whose scores do not count."""
    mirrors: bool = False

    @classmethod
    def scan(cls, geometry: PatchGeometry, score_unit: float) -> Self:
        """Return a first stage without ferns."""
        tests, leaves = np.empty((0, FERN_DEPTH), TEST), np.empty((0, FERN_LEAVES, 1), np.uint8)
        return cls(geometry, tests, leaves, np.empty((2, 0), np.float32), 0, 0, score_unit=score_unit)


@dataclass(frozen=True)
class SoftCascade:
    KIND: ClassVar = "soft cascade"
    ENGINE: ClassVar = _engine.SoftCascade

    window: tuple[int, int]
    stages: tuple[SoftStage, ...] = ()
    """The first is the scan, which visits every window."""
    rejections: NDArray[np.int16] | None = None
    """The least sum of leaves that passes each check of the scan: a row each for small, large and turned objects."""

    def pack(self, card: Card, others: Mapping[str, Any]) -> _engine.Container:
        """Return a container that also holds the ``others``, such as the default ``min_score``."""
        layouts = [
            (each.geometry.columns, each.geometry.rows, len(each.leaves), each.leaves.shape[2], each.views,
             each.backgrounds, each.iterations, each.settling, each.mirrors)
            for each in self.stages
        ]  # fmt: skip
        values = [(each.geometry.object_pixels, each.threshold, each.score_unit) for each in self.stages]
        arrays = {
            "window_width": self.window[0],
            "window_height": self.window[1],
            "stage_layouts": np.array(layouts, np.int32),
            "stage_values": np.array(values, np.float32),
            "tests": np.concatenate([bytes_of_tests(each.tests) for each in self.stages]),
            "leaves": np.concatenate([each.leaves.ravel() for each in self.stages]),
            "expansions": np.concatenate([each.expansion.ravel() for each in self.stages]),
            "rejections": self.rejections,
        }
        return pack(self.KIND, card, {**others, **arrays})

    @classmethod
    def unpack(cls, arrays: Arrays) -> Self:
        """Read the arrays of a model that the engine has accepted."""
        rest = {
            "tests": arrays["tests"].view(TEST),
            "leaves": arrays["leaves"],
            "expansions": arrays["expansions"],
        }

        def take(name: str, *shape: int) -> NDArray[Any]:
            own, rest[name] = np.split(rest[name], [np.prod(shape)])
            return own.reshape(shape)

        stages = []
        values = arrays["stage_values"].reshape(-1, _VALUES_PER_STAGE).tolist()
        layouts = arrays["stage_layouts"].reshape(len(values), -1).tolist()
        for layout, (pixels, threshold, unit) in zip(layouts, values, strict=True):
            columns, rows, ferns, code_bytes, views, backgrounds, iterations, settling, mirrors = layout
            stages.append(
                SoftStage(
                    PatchGeometry(columns, rows, pixels),
                    take("tests", ferns, FERN_DEPTH),
                    take("leaves", ferns, FERN_LEAVES, code_bytes),
                    take("expansions", code_bytes + 1, (1 + MOVE_OUTPUTS) * views + backgrounds),
                    *(views, backgrounds, threshold, unit, iterations, settling, bool(mirrors)),
                )
            )
        window = int(arrays["window_width"][0]), int(arrays["window_height"][0])
        return cls(window, tuple(stages), arrays["rejections"].reshape(_REJECTION_ROWS, -1))

    def describe(self) -> dict[str, str]:
        return {
            "stages": f"{len(self.stages)}, of a soft cascade",
            "cells": " ".join(f"{stage.geometry.columns}x{stage.geometry.rows}" for stage in self.stages),
            "ferns": " ".join(str(len(stage.tests)) for stage in self.stages),
            "views": " ".join(str(max(stage.views, 1)) for stage in self.stages),
            "looks": " ".join(str(stage.iterations) for stage in self.stages),
        }

    def first_features(self, count: int) -> list[Feature]:
        """Return the scan's first tests for drawing, each as the cells that it compares, in the window's pixels."""
        scan, window = self.stages[0], np.array(self.window)
        cell_side = PIXELS_PER_CELL * np.sqrt(window.prod()) / scan.geometry.object_pixels
        corner = (window - cell_side * np.array([scan.geometry.columns, scan.geometry.rows])) / 2

        def square(cell: np.void) -> Rect:
            left, top = (corner + cell_side * cell["xy"]).round().astype(int).tolist()
            side = round(cell_side * int(cells_across(cell["plane"])))
            return left, top, side, side

        features = []
        for test in scan.tests.ravel()[:count]:
            if rects := [
                square(cell) for cell in (test["first"], test["second"]) if cell["plane"] != ZERO_PLANE
            ]:
                features.append(Feature(rects, [1.0, -1.0][: len(rects)]))
        return features

    def to_opencv_xml(self) -> bytes:
        raise ValueError(
            "OpenCV's XML cannot hold a soft cascade; train with export='opencv', or -o MODEL.xml"
        )

    @staticmethod
    def check_runs_as_opencv() -> None:
        raise ModelError("a soft cascade has no results in OpenCV's terms; load it with mien.Detector")
