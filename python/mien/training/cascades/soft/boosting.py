"""Boosting ferns: to judge patches, and to move them onto their objects.

Each round draws some of the samples and grows a few ferns on those. The scores of the others only decide their
chances of being drawn, which the weights make up for, so they may lag behind.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mien.detection.soft import BYTE_BIAS, LEAVES, Bytes, Ferns, Frame
from mien.training.cascades.boosting import gentle_leaves
from mien.training.cascades.soft.search import FernSearch

Floats = NDArray[np.float32]
# In samples of mean weight.
_LEAF_PRIOR = 20
_MOST_UNSCORED = 192
# How often each output of a move has a fern chosen for it.
_MOVE_SHARES = (0.25, 0.25, 0.2, 0.2, 0.1)


@dataclass(frozen=True)
class Booster:
    frame: Frame
    search: FernSearch
    samples_per_round: int
    random: np.random.Generator
    threads: int
    on_ferns: Callable[[int], None]

    def judge(
        self, ferns: Ferns, patches: Bytes, positives: int, count: int, per_round: int, step: float
    ) -> tuple[Ferns, float]:
        """Add ``count`` ferns that lower the logistic loss. The positives come first.

        Also returns the score at which the two classes balance.
        """
        labels = np.where(np.arange(len(patches)) < positives, np.float32(1), np.float32(-1))
        scores = self.frame.sums(ferns, patches, self.threads)[:, 0]
        bias = _balancing_bias(scores, labels)
        scores += bias
        scored, chances = len(ferns), _chances(_weights(scores, labels), self.samples_per_round)
        for done in range(0, count, per_round):
            if done and len(ferns) - scored >= min(scored / 4, _MOST_UNSCORED):
                scores += self.frame.sums(ferns[scored:], patches, self.threads)[:, 0]
                scored, chances = len(ferns), _chances(_weights(scores, labels), self.samples_per_round)
            rows = np.flatnonzero(self.random.random(len(chances)) < chances)
            self.search.prepare(patches, rows)
            own_scores, own_labels, stands_for = scores[rows], labels[rows], 1 / chances[rows]
            if scored < len(ferns):
                own_scores += self.frame.sums(ferns[scored:], patches, self.threads, rows)[:, 0]
            grown = []
            for _ in range(min(per_round, count - done)):
                weights = _weights(own_scores, own_labels) * stands_for
                tests, reached = self.search.choose(own_labels > 0, weights)
                means = gentle_leaves(reached, LEAVES, weights, own_labels, _LEAF_PRIOR * weights.mean())
                leaves = _whole(step * means[None], ferns.units)
                own_scores += (leaves[0] * ferns.units[0])[reached]
                grown.append((tests, leaves))
            ferns += self._collect(grown, ferns.units)
        return ferns, -bias

    def move(self, patches: Bytes, moves: Floats, count: int, per_round: int, step: float) -> Ferns:
        """Return ``count`` ferns whose sums come near the (N, 5) ``moves``."""
        spread = np.sqrt((moves**2).mean(axis=0)) + 1e-6
        ferns = Ferns.empty(step * spread / 64)
        for done in range(0, count, per_round):
            rows = np.sort(self.random.permutation(len(patches))[: self.samples_per_round])
            self.search.prepare(patches, rows)
            errors = (moves[rows] - self.frame.sums(ferns, patches, self.threads, rows)).T.copy()
            # Errors count in full only up to here, so that a badly drawn box cannot pull hard.
            limits = 2 * np.abs(errors).mean(axis=1, keepdims=True) + 1e-9
            grown = []
            for output in self.random.choice(len(spread), min(per_round, count - done), p=_MOVE_SHARES):
                pulls = errors.clip(-limits, limits)
                tests, reached = self.search.choose(pulls[output] > 0, np.abs(pulls[output]))
                sizes = np.bincount(reached, minlength=LEAVES) + _LEAF_PRIOR
                leaves = _whole(
                    step * np.array([np.bincount(reached, each, LEAVES) for each in pulls]) / sizes,
                    ferns.units,
                )
                errors -= (leaves * ferns.units[:, None]).take(reached, axis=1)
                grown.append((tests, leaves))
            ferns += self._collect(grown, ferns.units)
        return ferns

    def _collect(self, grown: list[tuple[Bytes, Floats]], units: Floats) -> Ferns:
        tests, leaves = (np.array(each) for each in zip(*grown, strict=True))
        self.on_ferns(len(grown))
        return Ferns(tests, (leaves + BYTE_BIAS).astype(np.uint8), units)


def _whole(values: NDArray[Any], units: Floats) -> Floats:
    return np.asarray((values / units[:, None]).round().clip(-127, 127), np.float32)


def _weights(scores: Floats, labels: Floats) -> Floats:
    """The slope of the logistic loss. Unlike AdaBoost's, it stays below 1 on a wrong label."""
    return np.asarray(1 / (1 + np.exp((scores * labels).clip(-40, 40))))


def _balancing_bias(scores: Floats, labels: Floats) -> float:
    """The shift of all scores at which the two classes weigh the same."""
    low, high = -40.0, 40.0
    for _ in range(14):
        middle = (low + high) / 2
        low, high = (middle, high) if _weights(scores + middle, labels) @ labels > 0 else (low, middle)
    return middle


def _chances(weights: Floats, wanted: int) -> Floats:
    """Chances in step with the weights, up to 1, that add up to about ``wanted``."""
    chances = weights * (wanted / weights.sum())
    for _ in range(4):
        chances = chances.clip(0, 1)
        chances *= wanted / chances.sum()
    return np.asarray(chances.clip(0, 1))
