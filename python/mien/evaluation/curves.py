"""Counts of right and wrong answers at every threshold, and the figures that follow from them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


@dataclass(frozen=True, eq=False)
class Curve:
    """What is accepted as the threshold falls from infinity through each distinct score.

    No threshold can part equal scores, so a hit counts only along with the false positives that tie with it.

    Attributes
    ----------
    thresholds : (K,) array
        Falling, and starting at infinity. A score at or over a threshold is accepted.
    true_positives, false_positives : (K,) arrays
    object_count : int
        How many objects there are to find.

    Examples
    --------
    >>> curve = Curve.from_scores([0.9, 0.8, 0.7], hits=[True, False, True], object_count=4)
    >>> curve.recall_at(0), curve.recall_at(1), curve.threshold_at(1)
    (0.25, 0.5, 0.7)
    """

    thresholds: NDArray[np.float64]
    true_positives: NDArray[np.intp]
    false_positives: NDArray[np.intp]
    object_count: int

    @classmethod
    def from_scores(cls, scores: ArrayLike, hits: ArrayLike, object_count: int) -> Self:
        """Build the curve from (N,) scores in any order, and whether each is a hit."""
        negated, ranks = np.unique(-np.asarray(scores, np.float64), return_inverse=True)
        right = np.asarray(hits, bool)
        true, false = (np.bincount(ranks[kind] + 1, minlength=len(negated) + 1) for kind in (right, ~right))
        return cls(np.append(math.inf, -negated), true.cumsum(), false.cumsum(), object_count)

    @property
    def recalls(self) -> NDArray[np.float64]:
        return self.true_positives / (self.object_count or math.nan)

    @property
    def precisions(self) -> NDArray[np.float64]:
        """The precision at each threshold, which is 1 where nothing is accepted."""
        accepted = self.true_positives + self.false_positives
        return np.where(accepted > 0, self.true_positives / accepted.clip(min=1), 1.0)

    @property
    def average_precision(self) -> float:
        """The area under the precision-recall curve, taking at each recall the best precision from there on."""
        envelope = np.maximum.accumulate(self.precisions[::-1])[::-1]
        return float(np.diff(self.recalls, prepend=0) @ envelope)

    def counts_at(self, threshold: float) -> tuple[int, int]:
        """Return the numbers of true and false positives that score at least ``threshold``."""
        last = np.flatnonzero(self.thresholds >= threshold)[-1]
        return int(self.true_positives[last]), int(self.false_positives[last])

    def recall_at(self, false_positives: int) -> float:
        """Return the best recall with at most this many false positives in all."""
        return float(self.recalls[self._last_within(false_positives)])

    def threshold_at(self, false_positives: int) -> float:
        """Return the lowest score that can be accepted with at most this many false positives, or infinity."""
        return float(self.thresholds[self._last_within(false_positives)])

    def _last_within(self, false_positives: int) -> int:
        if not false_positives >= 0:
            raise ValueError(f"a count of false positives cannot be negative, got {false_positives}")
        return int(np.flatnonzero(self.false_positives <= false_positives)[-1])


@dataclass(frozen=True, eq=False, repr=False)
class CurveReport:
    """A curve, and the threshold at which the plain counts and rates are taken. A rate of nothing is NaN."""

    curve: Curve
    threshold: float

    @property
    def true_positives(self) -> int:
        return self.curve.counts_at(self.threshold)[0]

    @property
    def false_positives(self) -> int:
        return self.curve.counts_at(self.threshold)[1]

    @property
    def misses(self) -> int:
        return self.curve.object_count - self.true_positives

    @property
    def precision(self) -> float:
        return ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float:
        return ratio(self.true_positives, self.curve.object_count)

    @property
    def f1(self) -> float:
        return ratio(2 * self.true_positives, 2 * self.true_positives + self.false_positives + self.misses)

    @property
    def average_precision(self) -> float:
        return self.curve.average_precision

    def recall_at(self, false_positives: int) -> float:
        """Return the best recall with at most this many false positives in all."""
        return self.curve.recall_at(false_positives)

    def threshold_at(self, false_positives: int) -> float:
        """Return the threshold that gives `recall_at`."""
        return self.curve.threshold_at(false_positives)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: recall {self.recall:.3f}, {self.false_positives} false positives>"
