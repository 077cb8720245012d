"""Proposing tests, and choosing each fern's from among them."""

import numpy as np
from numpy.typing import NDArray

from mien._engine import BYTE_BIAS, CHANNELS, CHROMA_CHANNEL, ZERO_PLANE
from mien.detection.soft import (
    TEST,
    Bytes,
    Floats,
    PatchGeometry,
    Tests,
    bytes_of_tests,
    cells_across,
    dtype_of_tests,
)

# Proposals are signed and wide, so that they can stray out of range before they are clipped.
_PROPOSAL = dtype_of_tests(np.intp)
_CELLS = ("first", "second")
# The threshold of a proposal that has yet to get one.
_UNDRAWN = -1
# A variation of a past winner may have each cell shifted, and its threshold drawn anew.
_MUTATED_SHARE, _SHIFTED_SHARE, _REDRAWN_SHARE = 0.5, 0.5, 0.3
_REMEMBERED = 1024
_THRESHOLD_SAMPLES = 128
# The pool holds this many times the tests that one fern chooses from.
_POOL_PARTS = 4
# A sample of this many times the mean weight, or more, always counts in the choice of a fern.
_SURE_WEIGHT = 2


class FernSearch:
    """Keeps a pool of tests, answered on some samples. Each pool is half new, and half variations of past winners."""

    def __init__(
        self, geometry: PatchGeometry, tests: int, random: np.random.Generator, threads: int
    ) -> None:
        self._geometry, self._random, self._threads = geometry, random, threads
        self._sides = geometry.columns, geometry.rows
        self._per_fern = tests
        planes = np.arange(ZERO_PLANE)
        self._planes = planes if geometry.colour else planes[planes % CHANNELS < CHROMA_CHANNEL]
        self._winners = np.empty(0, TEST)

    def prepare(self, patches: Bytes) -> None:
        """Draw a new pool, and answer it on these patches."""
        rows = np.arange(len(patches))
        count, random = _POOL_PARTS * self._per_fern, self._random
        mutated = self._mutations(int(_MUTATED_SHARE * count) if len(self._winners) else 0)
        tests = np.concatenate([mutated, self._fresh(count - len(mutated))])[random.permutation(count)]
        cells = [tests[name] for name in _CELLS]
        for cell in cells:
            cell["xy"] = cell["xy"].clip(0, self._sides - cells_across(cell["plane"][:, None]))
        # A new threshold is the mean of the test's differences on two samples, so it suits the cells' range.
        values = self._geometry.engine.planes(patches, random.choice(rows, _THRESHOLD_SAMPLES))
        samples = random.integers(_THRESHOLD_SAMPLES, size=(2, count))
        first, second = (values[cell["plane"], *cell["xy"].T[::-1], samples].astype(int) for cell in cells)
        drawn = (first - second).sum(axis=0) // 2 + BYTE_BIAS
        tests["threshold"] = np.where(tests["threshold"] == _UNDRAWN, drawn, tests["threshold"]).clip(0, 255)
        self._pool = tests.astype(TEST)
        self._answers = self._geometry.engine.answers(
            patches, rows, bytes_of_tests(self._pool), self._threads
        )

    def choose(self, slopes: Floats) -> tuple[Tests, Bytes]:
        """Return the fern that best parts the patches by the signs of their slopes, and the leaf that each reaches."""
        positive, weights = slopes > 0, np.abs(slopes)
        # The engine counts samples and cannot weigh them, so each takes part with a chance in step with its weight.
        counted = self._random.random(len(weights), np.float32) * (_SURE_WEIGHT * weights.mean()) < weights
        classes = np.packbits([counted & positive, counted & ~positive], axis=1, bitorder="little")
        first = int(self._random.integers(len(self._pool) - self._per_fern + 1))
        chosen, reached = self._answers.choose_fern(first, self._per_fern, classes, self._threads)
        tests = self._pool[chosen]
        self._winners = np.concatenate([self._winners[-_REMEMBERED:], tests], dtype=TEST)
        return tests, reached

    def _random_cells(self, count: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Half of the cells lie anywhere, and half more often near the middle, where the object is."""
        random = self._random
        planes = random.choice(self._planes, count)
        places = np.where(
            random.random((count, 1)) < 0.5, random.random((count, 2)), random.beta(2, 2, (count, 2))
        )
        return planes, (places * (self._sides - cells_across(planes[:, None]) + 1)).astype(np.intp)

    def _fresh(self, count: int) -> Tests:
        random = self._random
        (plane, xy), (other_plane, other_xy) = self._random_cells(count), self._random_cells(count)
        nearby = xy + random.normal(0, 2, (count, 2)).round().astype(int)
        mirrored = xy * (-1, 1) + (self._geometry.columns - cells_across(plane[:, None])) * (1, 0)
        # The ways to choose the second cell: each one's share of the tests, its plane and its place.
        shares, planes, places = zip(
            (0.2, np.full(count, ZERO_PLANE), np.zeros_like(xy)),
            (0.3, plane, nearby),
            (0.15, plane, other_xy),
            (0.05, plane, mirrored),
            (0.2, other_plane, xy),
            (0.1, other_plane, other_xy),
            strict=True,
        )
        ways = random.choice(len(shares), count, p=shares), np.arange(count)
        tests = np.empty(count, _PROPOSAL)
        tests["first"]["plane"], tests["first"]["xy"] = plane, xy
        tests["second"]["plane"], tests["second"]["xy"] = np.array(planes)[ways], np.array(places)[ways]
        tests["threshold"] = _UNDRAWN
        return tests

    def _mutations(self, count: int) -> Tests:
        random = self._random
        tests = self._winners[random.integers(max(len(self._winners), 1), size=count)].astype(_PROPOSAL)
        for name in _CELLS:
            tests[name]["xy"] += random.integers(-1, 2, (count, 2)) * (
                random.random((count, 1)) < _SHIFTED_SHARE
            )
        tests["threshold"] = (tests["threshold"] + random.normal(0, 3, count).round()).clip(0, 255)
        tests["threshold"][random.random(count) < _REDRAWN_SHARE] = _UNDRAWN
        return tests
