"""The endless stream of samples that a later stage is fitted to."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien.detection.soft import Bytes, Floats, PatchGeometry
from mien.training.cascades.settings import SoftSettings
from mien.training.cascades.soft.components import MOVE_UNITS, Targets
from mien.training.cascades.soft.photos import MOST_IGNORED, Indices, Photos, Places
from mien.training.cascades.soft.poses import ROLL, SIZE, disturbed, moves_between, wrapped
from mien.training.cascades.soft.variation import Variations, draw_variations, through

# Of the positives, this share are real candidates, and the rest are drawn around their objects.
_CANDIDATE_SHARE = 0.4
# Drawn positives miss by one of these multiples of the stage's usual errors.
_SPREADS, _SPREAD_SHARES = (0.8, 1.8), (0.75, 0.25)
# A candidate is disturbed by this much each time that it is used: in x, y, scale and roll.
_CANDIDATE_NOISE = (0.025, 0.025, 0.03, 0.06)
# Even a negative that the stage has learnt is drawn now and then.
_LEAST_PRIORITY, _PRIORITY_RATE = 0.003, 0.6
# An object is no longer an object to the stage between these errors of roll, in radians.
_ROLL_KNOWN_UNTIL, _ROLL_LOST_AT = 0.9, 1.5
_MOVED_FROM_OVERLAP, _MOVED_UNTIL_ROLL = 0.25, 1.3
# Against the score's loss. Labels tell the roll and the aspect less surely than the place.
_MOVE_WEIGHTS = np.array([0.5, 0.5, 0.5, 0.25, 0.25], np.float32)
_NOT_POOLED = -1


class Task(NamedTuple):
    """What a stage is to learn."""

    errors: NDArray[Any]
    """The deviations by which its candidates miss their objects: in x, y, scale and roll."""
    overlaps: tuple[float, float]
    """A pose counts as off its object up to the first IoU, and as wholly on it from the second."""
    positive_share: float
    follows_scan: bool
    is_repeated: bool


class Samples(NamedTuple):
    photos: Indices
    poses: Floats
    variations: Variations
    targets: Targets
    pool_rows: NDArray[np.intp]


class SampleStream:
    """Draws positives around the objects, and negatives from a pool of candidates, the harder ones more often."""

    def __init__(
        self,
        photos: Photos,
        pool: Places,
        task: Task,
        geometry: PatchGeometry,
        settings: SoftSettings,
        random: np.random.Generator,
    ) -> None:
        self._photos, self._pool, self._task = photos, pool, task
        self._geometry, self._settings, self._random = geometry, settings, random
        matches = photos.match(pool.photos, pool.poses)
        self.is_negative = matches.overlaps <= task.overlaps[0]
        # An object with many candidates counts for somewhat more than one with few.
        candidates = np.bincount(matches.objects + 1, ~self.is_negative)[matches.objects + 1]
        self._near_ends = np.cumsum(
            ~self.is_negative * photos.weights[matches.objects] / np.maximum(candidates, 1) ** 0.7
        )
        self._object_ends = np.cumsum(photos.weights)
        # Until a negative has been tried, the score of the stage before is the best guess at how hard it is.
        guesses = 1 / (1 + np.exp((2.5 - 1.3 * pool.scores).clip(-30, 30)))
        self._priorities = np.full(len(guesses), 0.3, np.float32) if task.follows_scan else guesses
        self._moved_poses = pool.poses.copy()

    def draw_and_cut(self, patches: Bytes) -> Samples:
        """Fill ``patches`` with new samples, which are sorted by photo."""
        count, photos, random, jitter = len(patches), self._photos, self._random, self._settings.jitter
        positives = round(count * self._task.positive_share)
        near = round(positives * _CANDIDATE_SHARE) if self._near_ends[-1] else 0
        objects = self._pick(self._object_ends, positives - near)
        starts = photos.objects[objects]
        if self._task.follows_scan:
            starts[::2] = photos.as_scanned(objects[::2])
        spreads = random.choice(_SPREADS, (len(objects), 1), p=_SPREAD_SHARES)
        drawn = disturbed(starts, jitter * spreads * random.normal(0, self._task.errors, (len(objects), 4)))

        hard_ends = np.cumsum((self._priorities + _LEAST_PRIORITY) * self.is_negative, dtype=np.float64)
        rows = np.concatenate([self._pick(self._near_ends, near), self._pick(hard_ends, count - positives)])
        # A stage that repeats also meets each candidate where it has itself moved it.
        is_moved = random.random((len(rows), 1)) < (0.5 if self._task.is_repeated else 0)
        starts = np.where(is_moved, self._moved_poses[rows], self._pool.poses[rows])
        pooled = disturbed(starts, jitter * random.normal(0, _CANDIDATE_NOISE, (len(rows), 4)))

        owners = np.concatenate([photos.owners[objects], self._pool.photos[rows]])
        order = np.argsort(owners, kind="stable")
        owners, poses = owners[order], np.concatenate([drawn, pooled])[order]
        variations = draw_variations(poses[:, SIZE], self._geometry, self._settings, random)
        photos.cut(self._geometry, owners, poses, variations, patches)
        pool_rows = np.concatenate([np.full(len(objects), _NOT_POOLED), rows])[order]
        return Samples(owners, poses, variations, self._targets(owners, poses, variations), pool_rows)

    def _pick(self, ends: NDArray[np.float64], count: int) -> NDArray[np.intp]:
        """Draw indices by their weights, whose running sums are ``ends``."""
        drawn = np.sort(self._random.random(count)) * ends[-1]
        return np.asarray(np.searchsorted(ends[:-1], drawn, side="right"))

    def _targets(self, owners: Indices, poses: Floats, variations: Variations) -> Targets:
        photos, (off, on) = self._photos, self._task.overlaps
        objects, overlaps, ignored = photos.match(owners, poses)
        moves = through(variations["step"], moves_between(poses, photos.objects[objects]))
        has_roll = photos.has_roll[objects]
        roll_errors = np.abs(moves[:, ROLL]) * has_roll
        chances = np.interp(overlaps, (off, on), (0, 1)) * np.interp(
            roll_errors, (_ROLL_KNOWN_UNTIL, _ROLL_LOST_AT), (1, 0)
        )
        # An object without points may lie at any roll, so only a roughly upright pose on it is surely a positive.
        may_be_turned = ~has_roll & (np.abs(wrapped(poses[:, ROLL])) > _ROLL_KNOWN_UNTIL)
        is_judged = np.where(
            overlaps > off, (photos.weights[objects] > 0) & ~may_be_turned, ignored <= MOST_IGNORED
        )
        is_moved = is_judged & (overlaps > min(off, _MOVED_FROM_OVERLAP)) & (roll_errors < _MOVED_UNTIL_ROLL)
        move_weights = is_moved[:, None] * _MOVE_WEIGHTS * bool(self._settings.move_ferns)
        move_weights[:, ROLL] *= has_roll
        moves = (moves / MOVE_UNITS).clip(-8, 8)
        return Targets(chances.astype(np.float32), is_judged.astype(np.float32), moves, move_weights)

    def learn(self, samples: Samples, chances: Floats, moves: Floats) -> None:
        """Take note of what the stage made of the samples."""
        is_pooled = samples.pool_rows != _NOT_POOLED
        rows = samples.pool_rows[is_pooled]
        errors = np.abs(chances - samples.targets.chances) * samples.targets.chance_weights
        self._priorities[rows] += _PRIORITY_RATE * (errors[is_pooled] - self._priorities[rows])
        moved = _engine.moved(samples.poses, through(1 / samples.variations["step"], moves * MOVE_UNITS))
        self._moved_poses[rows] = moved[is_pooled]
