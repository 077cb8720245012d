"""The stump search and AdaBoost, against exhaustive NumPy."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

import mien
from mien.training.cascades.boosting import StumpSearch, Windows, boost
from mien.training.cascades.settings import PRESETS


def two_classes(positives, negatives):
    random = np.random.default_rng(0)
    crops = random.normal(120, 30, (positives + negatives, 6, 8))
    crops[:positives] += random.normal(0, 9, (6, 8))
    return Windows(*np.split(crops.clip(0, 255).astype(np.uint8), [positives]))


def least_loss(values, labels, weights, gentle):
    """Try every feature with every sample's value as the threshold."""
    lefts = values.T[:, None, :] < values.T[:, :, None]
    (p, n), totals = (
        (lefts @ (weights * (labels == kind)) for kind in (1, -1)),
        [weights[labels == kind].sum() for kind in (1, -1)],
    )
    if gentle:
        return sum(4 * a * b / (a + b + 1e-30) for a, b in ((p, n), (totals[0] - p, totals[1] - n))).min()
    return np.minimum(p + totals[1] - n, n + totals[0] - p).min()


@pytest.mark.parametrize("start", ["balanced", "uniform"])
@pytest.mark.parametrize("boosting", ["discrete", "gentle"])
@pytest.mark.parametrize(("counts", "shortlist", "slack"), [((40, 70), 0, 1.001), ((150, 270), 100, 1.02)])
def test_each_round_takes_the_best_stump_and_the_papers_step(boosting, start, counts, shortlist, slack):
    features, windows = mien.enumerate_features((8, 6)), two_classes(*counts)
    settings = replace(PRESETS["paper"], boosting=boosting, start_weights=start, shortlist=shortlist)
    values, labels = features.evaluate(windows.stacked()), np.repeat([1, -1], counts)
    weights = (
        np.repeat([1 / (2 * count) for count in counts], counts)
        if start == "balanced"
        else np.ones(len(labels))
    )
    for stump in islice(
        boost(StumpSearch(features, windows, settings, np.random.default_rng(0), 2)), 3 if shortlist else 6
    ):
        weights = weights / weights.sum()
        outputs = np.where(values[:, stump.feature] < stump.test, *stump.leaves)
        best = min(
            least_loss(part, labels, weights, boosting == "gentle")
            for part in np.array_split(values, 40, axis=1)
        )
        if boosting == "gentle":
            loss = weights @ (labels - outputs) ** 2
            weights = weights * np.exp(-labels * outputs)
        else:
            right = (outputs > 0) == (labels > 0)
            loss = weights[~right].sum()
            beta = loss / (1 - loss)
            assert sorted(stump.leaves) == pytest.approx([0, np.log(1 / beta)], abs=1e-5)
            weights = weights * beta**right
        assert best - 1e-6 <= loss <= best * slack
