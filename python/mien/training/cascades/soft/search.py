"""Proposing tests, and choosing each fern's from among them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mien.detection.soft import BYTE_BIAS, TEST_BYTES, ZERO_PLANE, Bytes, Frame, cells_across

# The shares of new tests whose second cell is: none; near the first; anywhere in its plane; its mirror image;
# in another channel at its place; anywhere at all.
_KINDS = (0.2, 0.3, 0.15, 0.05, 0.2, 0.1)
_MUTATED_SHARE = 0.5
_REMEMBERED = 1024
_THRESHOLD_SAMPLES = 128
# A fern chooses from one part in this many of the pool.
_POOL_PARTS = 4


class FernSearch:
    """Keeps a pool of tests, answered on some samples. Each pool is half new, and half variations of past winners."""

    def __init__(self, frame: Frame, tests: int, random: np.random.Generator, threads: int) -> None:
        self._frame, self._random, self._threads = frame, random, threads
        self._per_fern = tests
        self._winners = np.empty((0, TEST_BYTES), np.intp)

    def prepare(self, patches: Bytes, rows: NDArray[np.intp]) -> None:
        """Draw a new pool, and answer it on these rows."""
        count, random = _POOL_PARTS * self._per_fern, self._random
        mutated = self._mutations(int(_MUTATED_SHARE * count) if len(self._winners) else 0)
        tests = random.permutation(np.concatenate([mutated, self._fresh(count - len(mutated))]))
        for cell in (tests[:, :3], tests[:, 3:6]):
            cell[:, 1:] = cell[:, 1:].clip(
                0, (self._frame.columns, self._frame.rows) - cells_across(cell[:, :1])
            )
        # A threshold lies between the values of two samples, so it suits the cells' range.
        values = self._frame.engine.planes(patches, random.choice(rows, _THRESHOLD_SAMPLES))
        samples = random.integers(_THRESHOLD_SAMPLES, size=(2, count))
        first, second = (
            values[tests[:, at], tests[:, at + 2], tests[:, at + 1], samples].astype(int) for at in (0, 3)
        )
        drawn = (first - second).sum(axis=0) // 2 + BYTE_BIAS
        tests[:, 6] = np.where(tests[:, 6] < 0, drawn, tests[:, 6]).clip(0, 255)
        self._pool = tests.astype(np.uint8)
        self._answers = self._frame.engine.answers(patches, rows, self._pool, self._threads)

    def choose(self, positive: NDArray[np.bool_], weights: NDArray[Any]) -> tuple[Bytes, NDArray[np.intp]]:
        """Return a fern's tests, and the leaf that each prepared sample reaches."""
        # The engine counts samples, so each takes part with a chance in step with its weight.
        counted = self._random.random(len(weights), np.float32) * (1.3 * weights.mean()) < weights
        classes = np.packbits([counted & positive, counted & ~positive], axis=1, bitorder="little")
        first = int(self._random.integers(len(self._pool) - self._per_fern + 1))
        chosen, reached = self._answers.choose_fern(first, self._per_fern, classes, self._threads)
        self._winners = np.concatenate([self._winners[-_REMEMBERED:], self._pool[chosen]])
        return self._pool[chosen], reached.astype(np.intp)

    def _cells(self, count: int) -> NDArray[np.intp]:
        sides = self._frame.columns, self._frame.rows
        return np.column_stack(
            [self._random.integers(ZERO_PLANE, size=count), self._random.integers(sides, size=(count, 2))]
        )

    def _fresh(self, count: int) -> NDArray[np.intp]:
        """Tests whose threshold is -1, which stands for one that is yet to be drawn."""
        random = self._random
        first, other = self._cells(count), self._cells(count)
        plane, place = first[:, :1], first[:, 1:]
        mirrored = place * (-1, 1) + (self._frame.columns - cells_across(plane)) * (1, 0)
        seconds = [
            np.hstack([np.full_like(plane, ZERO_PLANE), 0 * place]),
            np.hstack([plane, place + random.normal(0, 2, (count, 2)).round().astype(int)]),
            np.hstack([plane, other[:, 1:]]),
            np.hstack([plane, mirrored]),
            np.hstack([other[:, :1], place]),
            other,
        ]
        kinds = random.choice(len(_KINDS), count, p=_KINDS)
        return np.column_stack([first, np.array(seconds)[kinds, np.arange(count)], np.full(count, -1)])

    def _mutations(self, count: int) -> NDArray[np.intp]:
        random = self._random
        tests = self._winners[random.integers(max(len(self._winners), 1), size=count)]
        for at in (1, 4):
            tests[:, at : at + 2] += random.integers(-1, 2, (count, 2)) * (random.random((count, 1)) < 0.5)
        tests[:, 6] = (tests[:, 6] + random.normal(0, 3, count).round()).clip(0, 255)
        tests[random.random(count) < 0.3, 6] = -1
        return tests
