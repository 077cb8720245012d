"""Boosting ferns: a classifier that scores patches, and a regressor that moves them onto their objects.

Each round draws some of the samples and grows a few ferns on those. The scores of the other samples only decide their
chances of being drawn, and the weights correct for the chances. So those scores need not be up to date.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mien._engine import BYTE_BIAS, FERN_LEAVES
from mien.detection.soft import Bytes, Ferns, Floats, PatchGeometry, Tests
from mien.training.cascades.boosting import gentle_leaves
from mien.training.cascades.soft.search import FernSearch

# A leaf is drawn toward 0 as if it held this many more samples of mean weight.
_LEAF_PRIOR = 20
# All samples are scored again after this many new ferns, or after a quarter of those so far if that is fewer.
_MOST_UNSCORED = 192
# A leaf is a signed byte. A regressor's unit makes a typical move of one fern span about half of that range.
_LARGEST_LEAF, _UNITS_PER_SPREAD = 127, 64
# Beyond this score, the logistic function is 0 or 1 for all purposes.
_LARGEST_LOGIT = 40.0
# How often a fern's tests are chosen for each output of a move: the two shifts, the scale, the turn and the stretch.
_MOVE_SHARES = (0.25, 0.25, 0.2, 0.2, 0.1)


@dataclass(frozen=True)
class Booster:
    geometry: PatchGeometry
    search: FernSearch
    samples_per_round: int
    random: np.random.Generator
    threads: int
    on_ferns: Callable[[int], None]

    def grow_classifier(
        self, ferns: Ferns, patches: Bytes, positives: int, count: int, per_round: int, learning_rate: float
    ) -> tuple[Ferns, float]:
        """Add ``count`` ferns that lower the logistic loss. The positives come first.

        Also returns the score at which the two classes balance.
        """
        labels = np.where(np.arange(len(patches)) < positives, np.float32(1), np.float32(-1))
        scores = self.geometry.sums(ferns, patches, self.threads)[:, 0]
        bias = _balancing_bias(scores, labels)
        scores += bias
        scored, chances = len(ferns), _chances(_weights(scores, labels), self.samples_per_round)
        for done in range(0, count, per_round):
            if done and len(ferns) - scored >= min(scored / 4, _MOST_UNSCORED):
                scores += self.geometry.sums(ferns[scored:], patches, self.threads)[:, 0]
                scored, chances = len(ferns), _chances(_weights(scores, labels), self.samples_per_round)
            rows = np.flatnonzero(self.random.random(len(chances)) < chances)
            self.search.prepare(patches, rows)
            own_scores, own_labels, inverse_chances = scores[rows], labels[rows], 1 / chances[rows]
            if scored < len(ferns):
                own_scores += self.geometry.sums(ferns[scored:], patches, self.threads, rows)[:, 0]
            grown = []
            for _ in range(min(per_round, count - done)):
                weights = _weights(own_scores, own_labels) * inverse_chances
                tests, reached = self.search.choose(own_labels > 0, weights)
                means = gentle_leaves(reached, FERN_LEAVES, weights, own_labels, _LEAF_PRIOR * weights.mean())
                leaves = _in_units(learning_rate * means[None], ferns.units)
                own_scores += (leaves[0] * ferns.units[0])[reached]
                grown.append((tests, leaves))
            ferns += self._collect(grown, ferns.units)
        return ferns, -bias

    def grow_regressor(
        self, patches: Bytes, moves: Floats, count: int, per_round: int, learning_rate: float
    ) -> Ferns:
        """Return ``count`` ferns whose sums come near the (N, 5) ``moves``."""
        spread = np.sqrt((moves**2).mean(axis=0)) + 1e-6
        ferns = Ferns.empty(learning_rate * spread / _UNITS_PER_SPREAD)
        for done in range(0, count, per_round):
            rows = np.sort(self.random.permutation(len(patches))[: self.samples_per_round])
            self.search.prepare(patches, rows)
            errors = (moves[rows] - self.geometry.sums(ferns, patches, self.threads, rows)).T.copy()
            # As in the Huber loss, errors are clipped, so that a badly drawn box has little influence.
            limits = 2 * np.abs(errors).mean(axis=1, keepdims=True) + 1e-9
            grown = []
            for output in self.random.choice(len(spread), min(per_round, count - done), p=_MOVE_SHARES):
                gradients = errors.clip(-limits, limits)
                tests, reached = self.search.choose(gradients[output] > 0, np.abs(gradients[output]))
                sizes = np.bincount(reached, minlength=FERN_LEAVES) + _LEAF_PRIOR
                totals = np.array([np.bincount(reached, each, FERN_LEAVES) for each in gradients])
                leaves = _in_units(learning_rate * totals / sizes, ferns.units)
                errors -= (leaves * ferns.units[:, None]).take(reached, axis=1)
                grown.append((tests, leaves))
            ferns += self._collect(grown, ferns.units)
        return ferns

    def _collect(self, grown: list[tuple[Tests, Floats]], units: Floats) -> Ferns:
        tests, leaves = (np.array(each) for each in zip(*grown, strict=True))
        self.on_ferns(len(grown))
        return Ferns(tests, (leaves + BYTE_BIAS).astype(np.uint8), units)


def _in_units(values: NDArray[Any], units: Floats) -> Floats:
    return np.asarray((values / units[:, None]).round().clip(-_LARGEST_LEAF, _LARGEST_LEAF), np.float32)


def _weights(scores: Floats, labels: Floats) -> Floats:
    """The slope of the logistic loss. Unlike AdaBoost's, it stays below 1 on a wrong label."""
    return np.asarray(1 / (1 + np.exp((scores * labels).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT))))


def _balancing_bias(scores: Floats, labels: Floats) -> float:
    """The shift of all scores at which the two classes weigh the same, found by bisection."""
    low, high = -_LARGEST_LOGIT, _LARGEST_LOGIT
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
