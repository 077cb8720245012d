"""A soft cascade of ferns, as Python values and as the flat arrays of a .mien file.

A fern is a decision tree that asks the same question all across a level. Each question, or test, compares two cells
of a patch's feature planes. docs/formats.md defines the planes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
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
_STAGE_SHAPE = np.dtype(
    [(name, np.int32) for name in ("columns", "rows", "classifier", "regressor", "iterations", "sides")]
)
_STAGE_NUMBERS = np.dtype(
    [
        ("object_pixels", "f4"),
        ("threshold", "f4"),
        ("classifier", "f4", (1,)),
        ("regressor", "f4", MOVE_OUTPUTS),
    ]
)


def bytes_of_tests(tests: Tests) -> Bytes:
    """Return a row for each test, as the engine takes them."""
    return tests.reshape(-1, 1).view(np.uint8)


def cells_across(planes: NDArray[Any]) -> NDArray[Any]:
    """Return the side of the square of cells that an entry of each plane is the mean of."""
    return np.asarray(np.where(planes == ZERO_PLANE, 1, 1 << planes // CHANNELS))


@dataclass(frozen=True)
class Ferns:
    """N ferns whose leaves are added up."""

    tests: Tests
    """(N, FERN_DEPTH), of dtype `TEST`."""
    leaves: Bytes
    """(N, outputs, FERN_LEAVES), with `BYTE_BIAS` added."""
    units: Floats
    """(outputs,): what a leaf of 1 is worth."""

    @classmethod
    def empty(cls, units: Any) -> Self:
        units = np.array(units, np.float32, ndmin=1)
        return cls(np.empty((0, FERN_DEPTH), TEST), np.empty((0, len(units), FERN_LEAVES), np.uint8), units)

    def __len__(self) -> int:
        return len(self.tests)

    def __getitem__(self, part: slice) -> Ferns:
        return Ferns(self.tests[part], self.leaves[part], self.units)

    def __add__(self, more: Ferns) -> Ferns:
        return Ferns(
            np.concatenate([self.tests, more.tests]), np.concatenate([self.leaves, more.leaves]), self.units
        )


@dataclass(frozen=True)
class PatchGeometry:
    """The window of cells that a stage reads, and an object's size in it: the square root of its area, in pixels."""

    columns: int
    rows: int
    object_pixels: float

    @cached_property
    def engine(self) -> _engine.PatchGeometry:
        return _engine.PatchGeometry(self.columns, self.rows, self.object_pixels)

    def sums(
        self, ferns: Ferns, patches: Bytes, threads: int, rows: NDArray[np.intp] | None = None
    ) -> Floats:
        """Return the (N, outputs) sums of the ferns' leaves, for all patches or for some ``rows``."""
        chosen = np.arange(len(patches)) if rows is None else rows
        return self.engine.sums(
            patches, chosen, bytes_of_tests(ferns.tests), ferns.leaves, ferns.units, threads
        )


@dataclass(frozen=True)
class SoftStage:
    geometry: PatchGeometry
    classifier: Ferns
    """Scores a patch."""
    regressor: Ferns = field(default_factory=lambda: Ferns.empty(np.zeros(MOVE_OUTPUTS)))
    """Moves it onto its object."""
    threshold: float = -1e6
    """A candidate with a lower score is rejected."""
    iterations: int = 1
    sides: int = 1
    """2 if the ferns also run mirrored."""


@dataclass(frozen=True)
class SoftCascade:
    KIND: ClassVar = "soft cascade"
    ENGINE: ClassVar = _engine.SoftCascade

    window: tuple[int, int]
    stages: tuple[SoftStage, ...]
    """The first is the scan, which visits every window."""
    rejections: tuple[int, ...] = ()
    """The least sum of leaves that passes each check of the scan."""

    def pack(self, card: Card, others: Mapping[str, Any]) -> _engine.Container:
        """Return a container that also holds the ``others``, such as the default ``min_score``."""
        forests, shapes, numbers = [], [], []
        for stage in self.stages:
            geometry, classifier, regressor = stage.geometry, stage.classifier, stage.regressor
            forests += [classifier, regressor]
            shapes.append(
                (
                    geometry.columns,
                    geometry.rows,
                    len(classifier),
                    len(regressor),
                    stage.iterations,
                    stage.sides,
                )
            )
            numbers.append((geometry.object_pixels, stage.threshold, classifier.units, regressor.units))
        arrays = {
            "window_width": self.window[0],
            "window_height": self.window[1],
            "stage_shapes": np.array(shapes, _STAGE_SHAPE).view(np.int32),
            "stage_numbers": np.array(numbers, _STAGE_NUMBERS).view(np.float32),
            "tests": np.concatenate([bytes_of_tests(ferns.tests) for ferns in forests]),
            "leaves": np.concatenate([ferns.leaves.ravel() for ferns in forests]),
            "rejections": np.array(self.rejections, np.int16),
        }
        return pack(self.KIND, card, {**others, **arrays})

    @classmethod
    def unpack(cls, arrays: Arrays) -> Self:
        """Read the arrays of a model that the engine has accepted."""
        tests, leaves = arrays["tests"].view(TEST).reshape(-1, FERN_DEPTH), arrays["leaves"]

        def take(count: int, units: Floats) -> Ferns:
            nonlocal tests, leaves
            own_tests, tests = np.split(tests, [count])
            own_leaves, leaves = np.split(leaves, [count * len(units) * FERN_LEAVES])
            return Ferns(own_tests, own_leaves.reshape(count, len(units), FERN_LEAVES), units)

        stages = []
        shapes, all_numbers = (
            arrays["stage_shapes"].view(_STAGE_SHAPE),
            arrays["stage_numbers"].view(_STAGE_NUMBERS),
        )
        for shape, numbers in zip(shapes, all_numbers, strict=True):
            geometry = PatchGeometry(
                int(shape["columns"]), int(shape["rows"]), float(numbers["object_pixels"])
            )
            classifier, regressor = (
                take(int(shape[role]), numbers[role]) for role in ("classifier", "regressor")
            )
            threshold, iterations, sides = (
                float(numbers["threshold"]),
                int(shape["iterations"]),
                int(shape["sides"]),
            )
            stages.append(SoftStage(geometry, classifier, regressor, threshold, iterations, sides))
        window = int(arrays["window_width"][0]), int(arrays["window_height"][0])
        return cls(window, tuple(stages), tuple(arrays["rejections"].tolist()))

    def predict_last_stage(self, patches: Bytes, threads: int, step: int = 1) -> tuple[Floats, Floats]:
        """Return the last stage's scores and moves, for one patch in each ``step``."""
        engine = self.ENGINE(self.pack({}, {"scale_factor": 2.0, "min_score": 0.0}))
        return _engine.predict_last_stage(engine, patches, np.arange(0, len(patches), step), threads)

    def describe(self) -> dict[str, str]:
        return {
            "stages": f"{len(self.stages)}, of a soft cascade",
            "cells": " ".join(f"{stage.geometry.columns}x{stage.geometry.rows}" for stage in self.stages),
            "scoring ferns": " ".join(str(len(stage.classifier)) for stage in self.stages),
            "moving ferns": " ".join(str(len(stage.regressor)) for stage in self.stages),
            "looks": " ".join(str(stage.iterations) for stage in self.stages),
            "sides": " ".join(str(stage.sides) for stage in self.stages),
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
        for test in scan.classifier.tests.ravel()[:count]:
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
