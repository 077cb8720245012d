"""Training the scan: ferns that give one score, with a threshold after every eight."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mien._engine import BYTE_BIAS, FERN_LEAVES, FERNS_PER_CHECK, SearchDepth
from mien.detection.detector import Detector
from mien.detection.soft import Bytes, Floats, PatchGeometry, SoftCascade, SoftStage, Tests
from mien.training.cascades.settings import SoftSettings
from mien.training.cascades.soft.photos import Photos, Places
from mien.training.cascades.soft.poses import SIZE, disturbed
from mien.training.cascades.soft.search import FernSearch
from mien.training.cascades.soft.variation import draw_variations
from mien.training.run import Run

# The score that a leaf of 1 is worth.
_UNIT = 1 / 64
# The engine compares sums in 16 bits, so rejections stay within this.
_WIDEST_SUM = 16_000
_MOST_SAMPLES, _MEASURED, _LEAST_NEGATIVES = 120_000, 30_000, 50
# With fewer held-out objects than this, the rejections are set on the training objects.
_LEAST_HELD_OUT = 20
_MOST_FERNS_PER_MINING = 64
# The share of `scan_misses` that small, large and turned objects may each be missed by.
_MISSES_BY_ROW = (1, 1 / 3, 1)
# The share of a Newton step that a fern's leaves take when it is grown, and in each later pass over its block.
_STEP_SHARES = (0.7, 0.5, 0.5)
# Keeps leaves that few samples reach near zero. It is a share of the samples.
_LEAF_PRIOR = 1.5e-4
_LARGEST_STEP = 1.5


class TrainedScan(NamedTuple):
    cascade: SoftCascade
    detection_rate: float
    false_positives_before: float


class ScanTrainer:
    """Adds ferns in ever larger blocks, each boosted on the windows that those before it let through."""

    def __init__(
        self, photos: Photos, geometry: PatchGeometry, settings: SoftSettings, run: Run, stream: int
    ) -> None:
        self._photos, self._geometry, self._settings = photos, geometry, settings
        self._run, self._stream, self._random = run, stream, run.random(stream)
        self._search = FernSearch(geometry, settings.search_tests, self._random, run.threads)

    def train(
        self, cascade: SoftCascade, detector_of: Callable[[SoftCascade], Detector]
    ) -> TrainedScan | None:
        """Give an empty cascade its scan. Returns None if there are too few negatives to start."""
        settings, photos = self._settings, self._photos
        # Objects that the ferns have learnt would pass too easily to set rejections on.
        held_out = int(settings.validation * len(photos.objects))
        is_held_out = np.arange(len(photos.objects)) < held_out * (held_out >= _LEAST_HELD_OUT)
        unseen_weights = photos.weights * is_held_out
        weights = photos.weights * ~is_held_out if unseen_weights.any() else photos.weights
        count = min(settings.positives, _MOST_SAMPLES)
        # Covers are a guess at what hides objects, so the share that is missed is counted without them.
        unseen = self._cut(
            self._positives(min(count, _MEASURED), unseen_weights if unseen_weights.any() else weights),
            covered_share=0,
        )
        stage, trained, rate = SoftStage.scan(self._geometry, _UNIT), None, 1.0
        while len(stage.tests) + FERNS_PER_CHECK <= settings.scan_ferns:
            wanted = min(count, settings.negatives)
            if trained:
                negatives, rate = photos.mine(
                    detector_of(trained.cascade), SearchDepth.WINDOWS, wanted, self._stream, len(stage.tests)
                )
            else:
                negatives = photos.random_negatives(max(wanted, 2 * _LEAST_NEGATIVES), self._random)
            if len(negatives.poses) < _LEAST_NEGATIVES:
                break
            stage = self._add_block(stage, self._positives(count, weights), negatives)
            sums = self._sums_at_checks(stage, unseen)
            rows = [self._rejections(sums, share * settings.scan_misses) for share in _MISSES_BY_ROW]
            passed = float((sums >= np.array(rows[0])[:, None]).all(axis=0).mean())
            trained = TrainedScan(
                replace(cascade, stages=(stage,), rejections=np.array(rows, np.int16)), passed, rate
            )
            self._run.report.advance("Growing ferns", len(stage.tests), settings.scan_ferns)
        return trained

    def _positives(self, count: int, weights: NDArray[Any]) -> Places:
        """Draw windows that miss their objects by as much as the scan's nearest window can."""
        settings, random = self._settings, self._random
        objects = np.sort(random.choice(len(weights), count, p=weights / weights.sum()))
        # Windows are two pixels apart, so the nearest is off by up to one, and by up to half a step in scale.
        limits = np.array([1 / self._geometry.object_pixels] * 2 + [np.log(settings.scale_factor) / 2])
        turns = random.normal(0, np.radians(settings.roll or 0), count) * random.choice([0.4, 1], count)
        errors = np.column_stack([random.uniform(-limits, limits, (count, 3)), turns])
        poses = disturbed(self._photos.as_scanned(objects), settings.jitter * errors)
        return Places(self._photos.owners[objects], poses, np.zeros(count, np.float32))

    def _cut(self, places: Places, covered_share: float) -> Bytes:
        # The scan has few ferns, and would spend too many of them on grey and on covered objects.
        milder = replace(
            self._settings, grey_share=0.6 * self._settings.grey_share, covered_share=covered_share
        )
        variations = draw_variations(places.poses[:, SIZE], self._geometry, milder, self._random)
        patches = np.empty((len(places.poses), self._geometry.engine.bytes), np.uint8)
        self._photos.cut(self._geometry, places.photos, places.poses, variations, patches)
        return patches

    def _sums_at_checks(self, stage: SoftStage, patches: Bytes) -> NDArray[np.int32]:
        """Return the (checks, N) sums of the leaves so far."""
        reached = self._geometry.reach(stage.tests, patches, self._run.threads)
        leaves = stage.leaves[:, :, 0].astype(np.int16) - BYTE_BIAS
        values = np.array([own.take(leaf) for own, leaf in zip(leaves, reached, strict=True)], np.int16)
        return values.reshape(-1, FERNS_PER_CHECK, len(patches)).sum(axis=1).cumsum(axis=0, dtype=np.int32)

    def _add_block(self, stage: SoftStage, positives: Places, negatives: Places) -> SoftStage:
        """Boost with the logistic loss. The earlier ferns stay, because rejections have been set on them."""
        done = len(stage.tests)
        room = (self._settings.scan_ferns - done) // FERNS_PER_CHECK * FERNS_PER_CHECK
        count = min(max(done, FERNS_PER_CHECK), _MOST_FERNS_PER_MINING, room)
        patches = self._cut(Places.join([positives, negatives]), self._settings.covered_share / 3)
        labels = np.where(np.arange(len(patches)) < len(positives.poses), np.float32(1), np.float32(-1))
        scores = np.zeros(len(patches), np.float32)
        if done:
            scores += _UNIT * self._sums_at_checks(stage, patches)[-1]
        # The thresholds take the place of a bias, so one is fitted here and then forgotten.
        for _ in range(6):
            slopes, curvatures = _derivatives(scores, labels)
            scores += np.clip(slopes.sum() / (curvatures.sum() + 1e-6), -2, 2)
        tests: list[Tests] = []
        reached: list[Bytes] = []
        leaves = np.zeros((count, FERN_LEAVES), np.float32)
        # The first ferns see the most windows, so each of them gets more of a fresh choice.
        ferns_per_pool = max(count // 4, 2)
        for share in _STEP_SHARES:
            for fern in range(count):
                slopes, curvatures = _derivatives(scores, labels)
                if fern == len(tests):
                    if fern % ferns_per_pool == 0:
                        self._search.prepare(patches)
                    own_tests, own_reached = self._search.choose(slopes)
                    tests.append(own_tests)
                    reached.append(own_reached)
                prior = _LEAF_PRIOR * len(patches) + 1
                step = np.bincount(reached[fern], slopes, FERN_LEAVES) / (
                    np.bincount(reached[fern], curvatures, FERN_LEAVES) + prior
                )
                change = (share * step.clip(-_LARGEST_STEP, _LARGEST_STEP)).astype(np.float32)
                leaves[fern] += change
                scores += change.take(reached[fern])
        leaves -= (leaves.max(axis=1, keepdims=True) + leaves.min(axis=1, keepdims=True)) / 2
        whole = (BYTE_BIAS + (leaves / _UNIT).round().clip(-127, 127)).astype(np.uint8)
        return replace(
            stage,
            tests=np.concatenate([stage.tests, tests], dtype=stage.tests.dtype),
            leaves=np.concatenate([stage.leaves, whole[:, :, None]]),
        )

    def _rejections(self, sums: NDArray[np.int32], misses: float) -> list[int]:
        """Return the least sum at each check, so that the whole scan misses this share of the positives."""
        # Early rejections save the most time, so they get most of the misses.
        shares = 1 / (np.arange(self._settings.scan_ferns // FERNS_PER_CHECK) + 3)
        shares = 1 - (1 - misses) ** (shares / shares.sum())
        least, is_alive = [], np.ones(sums.shape[1], np.bool_)
        for own, share in zip(sums, shares, strict=False):
            least.append(
                int(np.quantile(own[is_alive], share, method="lower").clip(-_WIDEST_SUM, _WIDEST_SUM))
            )
            is_alive &= own >= least[-1]
        return least


def _derivatives(scores: Floats, labels: Floats) -> tuple[Floats, Floats]:
    """Return the downhill slope and the curvature of each sample's logistic loss."""
    wrongness = 1 / (1 + np.exp((scores * labels).clip(-30, 30)))
    return labels * wrongness, wrongness * (1 - wrongness)
