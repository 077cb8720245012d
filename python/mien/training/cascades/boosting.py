"""AdaBoost over stumps, for one stage."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien.formats.dataset import Doubles
from mien.imaging.features import Features
from mien.imaging.images import Pixels
from mien.training.cascades.settings import ClassicSettings

type Indices = NDArray[np.int32]

# Screening rates features on this many samples, drawn by weight, with this many bins.
_SCREEN_SAMPLES, _SCREEN_BINS = 384, 32
_BINS = 256
_LBP_CODES = 256
# A round tries at least this many features, whatever the search's share.
_LEAST_SEARCHED = 2000
# The binned search cannot order near ties, so the best few are settled by sorting.
_FINALISTS = 3
_LEAST_ERROR = 1e-6


class Windows(NamedTuple):
    positives: Pixels
    negatives: Pixels

    def stacked(self) -> Pixels:
        return np.concatenate(self)


@dataclass(frozen=True)
class Stump:
    feature: int
    test: Any
    """A float32 threshold, below which a Haar value goes left; or 256 booleans, for the LBP codes that do."""
    leaves: tuple[float, float]

    def goes_left(self, values: NDArray[np.float32]) -> NDArray[np.bool_]:
        return np.asarray(self.test[values.astype(int)] if np.ndim(self.test) else values < self.test)

    def stored_test(self) -> list[float]:
        """Return the test as a `Node` holds it."""
        if np.ndim(self.test):
            return list(np.packbits(self.test, bitorder="little").view(np.int32).tolist())
        return [float(self.test)]

    def outputs(self, values: NDArray[np.float32]) -> Doubles:
        return np.where(self.goes_left(values), *self.leaves)


@dataclass(frozen=True)
class BoostedStage:
    stumps: list[Stump]
    threshold: float
    detection_rate: float
    false_positive_rate: float


def train_stage(
    search: StumpSearch, validation: Windows, count: int | None, on_round: Callable[[int], None]
) -> BoostedStage:
    """Add stumps until the ``validation`` windows meet both rates, or until there are ``count``."""
    features, settings = search.features, search.settings
    windows = features._prepare(validation.stacked(), search.threads)
    sums, stumps = np.zeros(len(validation.positives) + len(validation.negatives)), []
    for stump in boost(search):
        stumps.append(stump)
        sums += stump.outputs(features._compiled.values(windows, np.array([stump.feature], np.int32), 1)[0])
        positives, negatives = np.split(sums, [len(validation.positives)])
        threshold = _threshold(stumps, positives, settings)
        stage = BoostedStage(
            stumps, threshold, np.mean(positives >= threshold).item(), np.mean(negatives >= threshold).item()
        )
        on_round(len(stumps))
        is_selective = not count and stage.false_positive_rate <= settings.false_positive_rate
        if is_selective or len(stumps) == (count or settings.max_features):
            break
    return stage


def _threshold(stumps: list[Stump], positives: Doubles, settings: ClassicSettings) -> float:
    """Start from the strong classifier's own threshold, and lower it until enough positives pass."""
    own = sum(sum(stump.leaves) for stump in stumps) / 2 if settings.boosting == "discrete" else 0.0
    misses = int((1 - settings.detection_rate) * len(positives) + 1e-9)
    if misses >= len(positives):
        return own
    lowered = float(np.partition(positives, misses)[misses])
    wanted = min(own, lowered)
    # Stored as float32, which must not round up past a positive.
    return float(np.nextafter(np.float32(wanted), np.float32(-np.inf)))


def gentle_leaves(
    reached: NDArray[Any],
    count: int,
    weights: NDArray[Any],
    targets: NDArray[Any],
    prior: float | np.floating,
) -> Doubles:
    """The weighted mean target of the samples that reach each leaf, drawn toward 0 by a ``prior`` weight."""
    return np.bincount(reached, weights * targets, count) / (np.bincount(reached, weights, count) + prior)


def boost(search: StumpSearch) -> Iterator[Stump]:
    """Yield one round's stump after another."""
    settings, counts = search.settings, [len(each) for each in search.training]
    labels = np.repeat([1.0, -1.0], counts)
    weights = np.ones(len(labels))
    if settings.start_weights == "balanced":
        weights /= 2 * np.repeat(counts, counts)
    while True:
        weights /= weights.sum()
        feature, test, values = search.best(weights)
        left = Stump(feature, test, (0, 0)).goes_left(values)
        if settings.boosting == "gentle":
            leaves = list(gentle_leaves(~left, 2, weights, labels, 1e-12))
            weights = weights * np.exp(-labels * np.where(left, *leaves))
        else:
            margins = [weights[side] @ labels[side] for side in (left, ~left)]
            says_yes = left if margins[0] > margins[1] else ~left
            right = says_yes == (labels > 0)
            error = np.clip(weights[~right].sum(), _LEAST_ERROR, 0.5 - _LEAST_ERROR)
            beta = error / (1 - error)
            leaves = [np.log(1 / beta), 0.0] if says_yes is left else [0.0, np.log(1 / beta)]
            weights = np.where(right, weights * beta, weights)
        yield Stump(feature, test, (float(np.float32(leaves[0])), float(np.float32(leaves[1]))))


@dataclass
class StumpSearch:
    """Finds the feature and test of least weighted loss, by rating ever fewer features ever more exactly."""

    features: Features
    training: Windows
    settings: ClassicSettings
    random: np.random.Generator
    threads: int

    def __post_init__(self) -> None:
        self._crops, self._positives = self.training.stacked(), len(self.training.positives)
        self._windows = self.features._prepare(self._crops, self.threads)
        self._gentle = self.settings.boosting == "gentle"
        self._runners_up = np.empty(0, np.int32)

    def best(self, weights: Doubles) -> tuple[int, Any, NDArray[np.float32]]:
        """Return the feature, its test and its values."""
        settings, is_lbp = self.settings, self.features.weights is None
        chosen = np.arange(len(self.features), dtype=np.int32)
        if (share := max(settings.search_share, _LEAST_SEARCHED / len(chosen))) < 1:
            chosen = chosen[self.random.random(len(chosen)) < share]
        # 256 codes cannot be rated on a few samples, and LBP features are few anyway.
        if settings.shortlist and len(self._crops) > _SCREEN_SAMPLES and not is_lbp:
            chosen = np.union1d(self._screen(chosen, weights), self._runners_up)
        losses = self._rate(chosen, self._windows, weights, self._positives, _BINS)
        ranked = self._runners_up = _least(chosen, losses, max(settings.shortlist // 2, _FINALISTS))
        columns = self.features._compiled.values(self._windows, ranked[:_FINALISTS], self.threads)
        signed = np.where(np.arange(len(weights)) < self._positives, weights, -weights)
        results = [
            (best_subset if is_lbp else best_threshold)(values, signed, self._gentle) for values in columns
        ]
        winner = int(np.argmin([loss for loss, _ in results]))
        return int(ranked[winner]), results[winner][1], columns[winner]

    def _screen(self, chosen: NDArray[np.int32], weights: Doubles) -> NDArray[np.int32]:
        """Return the shortlist, as rated on a systematic draw of the samples by their weight."""
        marks = (np.arange(_SCREEN_SAMPLES) + self.random.random()) / _SCREEN_SAMPLES
        drawn, counts = np.unique(np.searchsorted(np.cumsum(weights)[:-1], marks), return_counts=True)
        windows = self.features._prepare(self._crops[drawn], 1)
        positives = int((drawn < self._positives).sum())
        losses = self._rate(chosen, windows, counts, positives, _SCREEN_BINS)
        return _least(chosen, losses, self.settings.shortlist)

    def _rate(
        self, chosen: Indices, windows: _engine.WindowSet, weights: NDArray[Any], positives: int, bins: int
    ) -> NDArray[Any]:
        return self.features._compiled.rate(
            windows, chosen, weights.astype(np.float32), positives, self._gentle, bins, self.threads
        )


def _least(chosen: Indices, losses: NDArray[Any], keep: int) -> Indices:
    """Return the best ``keep`` of the ``chosen`` features, best first."""
    last = min(keep, len(losses)) - 1
    best = np.flatnonzero(losses <= np.partition(losses, last)[last])
    return chosen[best[np.argsort(losses[best], kind="stable")[:keep]]]


def best_threshold(
    values: NDArray[np.float32], signed_weights: Doubles, gentle: bool
) -> tuple[float, np.float32]:
    """Return the least loss of any threshold, and that threshold, in one pass over the sorted values."""
    order = np.argsort(values, kind="stable")
    values, signed = values[order], signed_weights[order]
    losses = _losses(np.cumsum(signed), np.cumsum(np.abs(signed)), gentle)
    losses[:-1][values[:-1] == values[1:]] = np.inf
    last_left = int(np.argmin(losses))
    above = np.nextafter(values[last_left], np.float32(np.inf))
    return float(losses[last_left]), max(above, values[last_left : last_left + 2].mean(dtype=np.float32))


def best_subset(
    codes: NDArray[np.float32], signed_weights: Doubles, gentle: bool
) -> tuple[float, NDArray[np.bool_]]:
    """The best set of codes is a run of them in the order of their mean label. Unseen codes count as even."""
    margins, totals = (
        np.bincount(codes.astype(int), each, _LBP_CODES) for each in (signed_weights, np.abs(signed_weights))
    )
    order = np.argsort(margins / (totals + 1e-30), kind="stable")
    losses = _losses(np.cumsum(margins[order]), np.cumsum(totals[order]), gentle)
    return float(losses.min()), np.isin(np.arange(_LBP_CODES), order[: losses.argmin() + 1])


def _losses(margins: Doubles, totals: Doubles, gentle: bool) -> Doubles:
    """From the running sums of signed and plain weights, the loss of cutting after each place."""
    rest = margins[-1] - margins
    if gentle:
        return np.asarray(
            totals[-1] - margins**2 / (totals + 1e-12) - rest**2 / (totals[-1] - totals + 1e-12)
        )
    return np.asarray((totals[-1] - np.abs(margins - rest)) / 2)
