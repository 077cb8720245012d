"""The training photos with their objects, and the search of them for what a cascade accepts."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien._base.workers import map_on_threads
from mien._engine import SearchDepth
from mien.detection.detector import Detector
from mien.detection.soft import Bytes, Floats, PatchGeometry
from mien.training.cascades.scenes import Scene
from mien.training.cascades.settings import SoftSettings
from mien.training.cascades.soft.orientation import Orientations
from mien.training.cascades.soft.poses import CENTRE, QUARTER_TURN, ROLL, SIZE, poses_of
from mien.training.cascades.soft.variation import Variations
from mien.training.run import Run

type Indices = NDArray[np.int32]

MOST_NEGATIVE_OVERLAP = 0.2
"""A pose with more IoU than this is too nearly on an object to be mined as a negative."""
MOST_IGNORED = 0.25
"""A pose with more of its area in an ignored region is no negative either."""
# A photo that is under this many windows wide or high is surrounded by its reflections.
_LEAST_WINDOWS_ACROSS = 3
# Backgrounds with fewer pixels than this in all are also used mirrored and upside down.
_FEW_PIXELS = 5e7
# The weights of objects of these sizes, in windows. Small ones show too little to teach much.
_SIZES, _SIZE_WEIGHTS = (0.45, 0.65, 1.0, 2.2), (0.0, 0.25, 1.0, 1.5)
# The objects of a crowd look alike, so each weighs less once a photo has more than this many.
_CROWD, _CROWD_POWER = 15, 0.4
_PHOTOS_PER_BATCH = 64
# Further searches of a photo would find the same places again.
_MOST_SEARCHES_PER_PHOTO = 64
# A search counts as at least this many windows against the effort, because tiny photos take time too.
_LEAST_WINDOWS_PER_SEARCH = 2000
# This share of the searches enlarge their photo, as a min_size below the window's does.
_ENLARGED_SHARE, _ENLARGEMENT = 0.08, 1.7


class Places(NamedTuple):
    """Poses, each in one of the photos, with a score for each."""

    photos: Indices
    poses: Floats
    scores: Floats

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: NDArray[Any]) -> Self:
        return type(self)(*(each[rows] for each in self))


class Matches(NamedTuple):
    """For each pose: the object that it overlaps most, or -1; their IoU; and its share in an ignored region."""

    objects: Indices
    overlaps: Floats
    ignored: Floats

    @property
    def are_negatives(self) -> NDArray[np.bool_]:
        return (self.overlaps <= MOST_NEGATIVE_OVERLAP) & (self.ignored <= MOST_IGNORED)


class Photos:
    def __init__(
        self,
        labelled: list[Scene],
        orientations: Orientations,
        others: list[Scene],
        settings: SoftSettings,
        run: Run,
        stream: int,
    ) -> None:
        assert settings.window
        self._window, self._settings, self._run = settings.window, settings, run
        self._engine = _engine.PhotoSet(*self._window)
        copies = 3 if sum(scene.pixels.size for scene in others) < _FEW_PIXELS else 1
        originals = np.r_[: len(labelled), len(labelled) + np.arange(len(others)).repeat(copies)]
        scenes = [self._surrounded(scene) for scene in labelled]
        if not settings.mine_labelled:
            scenes = [replace(scene, ignored=np.array([[0.0, 0.0, *scene.size]])) for scene in scenes]
        scenes += [self._surrounded(each) for scene in others for each in _flips_of(scene, copies)]
        counts = [len(scene.objects) for scene in scenes]
        self.owners: Indices = np.arange(len(scenes), dtype=np.int32).repeat(counts)
        self.objects = poses_of(
            np.concatenate([each.objects for each in scenes]), orientations.rolls, self._window
        )
        self.has_roll = orientations.are_known | ~orientations.are_known.any()
        self.weights = self._weights(np.array(counts)[self.owners])
        for scene, objects in zip(scenes, np.split(self.objects, np.cumsum(counts)[:-1]), strict=True):
            planes = [scene.pixels, *(scene.chroma if settings.colour else ())]
            self._engine.add([np.ascontiguousarray(each) for each in planes], objects, scene.ignored)
        self._sizes = np.array([scene.size for scene in scenes])
        # A photo's flipped copies are held out with it.
        ranks = run.random(stream).permutation(len(labelled) + len(others))
        is_unseen = (ranks < int(settings.validation * len(ranks)))[originals]
        is_searched = (originals >= len(labelled)) | settings.mine_labelled
        self.seen = np.flatnonzero(~is_unseen)
        """The photos that training searches."""
        self.searched = np.flatnonzero(~is_unseen & is_searched)
        """Those of them that may hold negatives."""
        self.unseen = np.flatnonzero(is_unseen & is_searched)
        if not (len(self.searched) and len(self.unseen)):
            self.seen, self.searched = np.arange(len(scenes)), np.flatnonzero(is_searched)
            self.unseen = self.searched

    def _surrounded(self, scene: Scene) -> Scene:
        """Repeating its edge would leave streaks around a crop, which no real object or background has."""
        is_small = (
            not len(scene.objects) and (scene.size < _LEAST_WINDOWS_ACROSS * np.array(self._window)).any()
        )
        return scene.with_reflections() if scene.is_crop or is_small else scene

    def _weights(self, crowds: NDArray[Any]) -> NDArray[np.float64]:
        sizes = self.objects[:, SIZE]
        usual: Any = min(np.sqrt(np.prod(self._window)), np.median(sizes))
        by_size = np.interp(sizes / usual, _SIZES, _SIZE_WEIGHTS)
        return np.asarray(by_size / np.maximum(crowds / _CROWD, 1) ** _CROWD_POWER)

    def as_scanned(self, objects: NDArray[Any]) -> Floats:
        """Return the objects' poses, at the roll of the scan's window that would find each."""
        poses: Floats = self.objects[objects]
        turns = np.round(poses[:, ROLL] / QUARTER_TURN) if self._settings.any_roll_from else 0
        poses[:, ROLL] = turns * QUARTER_TURN
        return poses

    def match(self, photos: Indices, poses: Floats) -> Matches:
        return Matches(*self._engine.match(photos, poses))

    def cut(
        self, geometry: PatchGeometry, photos: Indices, poses: Floats, variations: Variations, patches: Bytes
    ) -> None:
        rows = variations.reshape(-1, 1).view(np.float32)
        self._engine.cut(geometry.engine, photos, poses, rows, patches, self._run.threads)

    def random_negatives(self, count: int, random: np.random.Generator) -> Places:
        """Return those of ``count`` random windows that are negatives."""
        photos = np.sort(random.choice(self.searched, count)).astype(np.int32)
        poses = np.zeros((count, _engine.MOVE_OUTPUTS), np.float32)
        poses[:, CENTRE] = random.random((count, 2)) * self._sizes[photos]
        # A scan has four times fewer windows with each doubling of their size.
        sizes = np.sqrt(np.prod(self._window)) * np.exp(random.exponential(0.5, count))
        poses[:, SIZE] = np.minimum(sizes, 1.5 * self._sizes[photos].max(axis=1))
        return Places(photos, poses, np.zeros(count, np.float32)).take(
            self.match(photos, poses).are_negatives
        )

    def search(
        self, detector: Detector, photo: int, depth: SearchDepth, enlargement: float, phase: float
    ) -> tuple[Places, int]:
        """Return what the detector accepts in a photo, and the number of windows that it scanned."""
        poses, scores, windows = self._engine.search(
            detector._cascade, photo, self._window[0] / enlargement, phase, depth
        )
        return Places(np.full(len(poses), photo, np.int32), poses, scores), windows

    def pixels_in(self, photo: int) -> int:
        return int(self._sizes[photo].prod())

    def mine(self, detector: Detector, depth: SearchDepth, wanted: int, *stream: int) -> tuple[Places, float]:
        """Search photos, at ever new scales, until ``wanted`` negatives are found or the effort is spent.

        Of windows, only a few negatives come from each search. Of candidates, all come, with those on objects.
        Also returns the false positives per window.
        """
        takes_all, run = depth != SearchDepth.WINDOWS, self._run
        order = run.random(*stream).permutation(self.seen if takes_all else self.searched).tolist()
        quota = max(wanted // min(_MOST_SEARCHES_PER_PHOTO * len(order), 2000), 4)

        def search(number: int, _threads: int) -> tuple[Places, int, int, int]:
            random = run.random(*stream, number)
            enlargement = _ENLARGEMENT if random.random() < _ENLARGED_SHARE else 1
            found, windows = self.search(
                detector, order[number % len(order)], depth, enlargement, random.random()
            )
            matches = self.match(found.photos, found.poses)
            negatives = np.flatnonzero(matches.are_negatives)
            if takes_all:
                is_useful = matches.are_negatives | (matches.overlaps > MOST_NEGATIVE_OVERLAP)
                return found.take(is_useful), len(negatives), len(negatives), windows
            kept = random.choice(negatives, min(quota, len(negatives)), replace=False)
            return found.take(kept), len(kept), len(negatives), windows

        parts: list[Places] = []
        kept = false_positives = windows = spent = 0
        effort = 1e6 * self._settings.mining_effort
        while kept < wanted and spent < effort and len(parts) < _MOST_SEARCHES_PER_PHOTO * len(order):
            numbers = range(len(parts), len(parts) + _PHOTOS_PER_BATCH)
            for part, own_kept, own_false, own_windows in map_on_threads(search, numbers, run.threads):
                parts.append(part)
                kept += own_kept
                false_positives += own_false
                windows += own_windows
                spent += max(own_windows, _LEAST_WINDOWS_PER_SEARCH)
            run.report.advance("Mining negatives", min(max(kept / wanted, spent / effort), 1), 1)
        return Places.join(parts), (false_positives + 0.5) / (windows + 1)


def _flips_of(background: Scene, copies: int) -> list[Scene]:
    """The objects of a background are only there to be avoided."""
    scene = replace(
        background,
        objects=background.objects[:0],
        ignored=np.vstack([background.objects, background.ignored]),
    )
    return [scene, *(scene.flipped(axis) for axis in range(copies - 1))]
