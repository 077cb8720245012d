"""Deciding, in each frame, which faces the landmarker can follow and where the detector must look."""

import operator
from collections.abc import Iterable

import numpy as np

from mien._base.files import PathLike
from mien._base.workers import thread_count
from mien.detection.detector import Detector
from mien.finding.finder import Finder
from mien.finding.fitting import as_complex, as_pairs, own_sizes, refit
from mien.finding.results import Origin, TrackedFaces
from mien.finding.tracking import SCAN_EVERY
from mien.finding.tracking.appearance import CutWatcher
from mien.finding.tracking.places import Sighting, as_detections, as_sightings, pair_up, twins
from mien.finding.tracking.search import search_near
from mien.finding.tracking.shapes import Shape, Template
from mien.finding.tracking.track import Shown, Track
from mien.imaging.images import ImageLike, Pixels, as_pixels
from mien.landmarks.landmarker import Landmarker

_MOST_MISSES = 5


class Tracker:
    """Follows faces through frames: faster and steadier than `find_faces` on each, and with ids.

    A tracker is for one stream of frames, and one thread at a time.

    Parameters
    ----------
    scan_every : int
        The whole frame is searched once in this many frames, so a new face is found within that many.
    min_size, max_size, scale_factor, min_score, angles, detector, landmarker, threads
        As in `find_faces`. A face that has been found is followed to any roll.

    Examples
    --------
    >>> Tracker().update(np.zeros((480, 640), np.uint8)).ids.shape
    (0,)
    """

    def __init__(
        self,
        *,
        scan_every: int = SCAN_EVERY,
        min_size: float | None = None,
        max_size: float | None = None,
        scale_factor: float | None = None,
        min_score: float | None = None,
        angles: Iterable[float] | None = None,
        detector: Detector | PathLike | None = None,
        landmarker: Landmarker | PathLike | None = None,
        threads: int | None = None,
    ) -> None:
        finder = Finder.of(detector, landmarker, min_size, max_size, scale_factor, min_score, angles)
        self._set_up(finder, scan_every, threads)

    @classmethod
    def _of(cls, finder: Finder, scan_every: int, threads: int | None) -> Tracker:
        tracker = cls.__new__(cls)
        tracker._set_up(finder, scan_every, threads)
        return tracker

    def _set_up(self, finder: Finder, scan_every: int, threads: int | None) -> None:
        if operator.index(scan_every) < 1:
            raise ValueError(f"scan_every must be at least 1, got {scan_every}")
        self._finder, self._threads = finder, thread_count(threads)
        # Without a detector the box is the whole frame, which costs nothing to find.
        self._scan_every = scan_every if finder.detector else 1
        self.reset()

    def reset(self) -> None:
        """Forget all faces, as for another video. Ids start from 0 again."""
        self._tracks: list[Track] = []
        self._next_id = self._frames_to_scan = 0
        self._size = (0, 0)
        self._cuts = CutWatcher()

    def update(self, frame: ImageLike) -> TrackedFaces:
        """Return the faces in the next frame, best first.

        Parameters
        ----------
        frame : path, Pillow image or array
            Grey, RGB or RGBA. It is not kept, so its memory may be reused.
        """
        pixels = as_pixels(frame)
        self._take_size(pixels.shape[1], pixels.shape[0])
        for track in self._tracks:
            track.advance()
        self._follow(pixels)
        sightings = self._look(pixels)
        self._confirm(pixels, sightings)
        return self._as_faces(self._finish_frame(sightings), Origin(frame, self._size))

    def _take_size(self, width: int, height: int) -> None:
        if (width, height) != self._size:
            for track in self._tracks:
                track.rescale(width / self._size[0], height / self._size[1])
            self._size, self._frames_to_scan = (width, height), 0

    def _follow(self, pixels: Pixels) -> None:
        landmarker = self._finder.landmarker
        known = [(track, shape) for track in self._tracks if (shape := track.sure_shape)]
        if not (known and landmarker and self._finder.detector):
            return
        expected = np.array([shape.points + track.velocity for track, shape in known])
        sizes = np.array([shape.template.own_size for _, shape in known])
        # The first fit's distance from its start is mostly motion, so the confidence takes a second.
        first, _ = refit(landmarker, pixels, expected, sizes, self._threads)
        second, confidences = refit(landmarker, pixels, first, sizes, self._threads)
        for (track, shape), points, confidence in zip(
            known, (first + second) / 2, confidences.tolist(), strict=True
        ):
            track.follow(pixels, shape, Shape.of(points, confidence, shape.template))

    def _look(self, pixels: Pixels) -> dict[Track, Sighting]:
        """Run the detector where it is needed. A followed face that it then misses is no longer followed."""
        sightings: dict[Track, Sighting] = {}
        self._frames_to_scan -= 1
        if not self._cuts.is_cut(pixels) and self._frames_to_scan > 0:
            in_doubt = [track for track in self._tracks if not track.is_followed]
            sightings = self._search(pixels, in_doubt)
            # A face that has just vanished may have jumped, or there was a cut to a similar scene.
            if all(track in sightings or track.misses for track in in_doubt):
                return sightings
        self._frames_to_scan = self._scan_every
        sightings |= self._scan(pixels)
        sightings |= self._search(pixels, [track for track in self._tracks if track not in sightings])
        for track in self._tracks:
            track.is_followed &= track in sightings
        return sightings

    def _scan(self, pixels: Pixels) -> dict[Track, Sighting]:
        """Search the whole frame, and start a track for each new face."""
        seen = as_sightings(self._finder.detect(pixels, self._threads))
        sightings = self._assign(seen)
        claimed = set(sightings.values())
        for sighting in seen:
            if sighting not in claimed:
                self._tracks.append(Track(self._next_id, sighting))
                sightings[self._tracks[-1]] = sighting
                self._next_id += 1
        return sightings

    def _search(self, pixels: Pixels, tracks: list[Track]) -> dict[Track, Sighting]:
        sightings = {}
        for track in tracks:
            # What is found may be a neighbour, so all tracks compete for it.
            if own := self._assign(search_near(self._finder, pixels, track.place_to_search)).get(track):
                sightings[track] = own
        return sightings

    def _assign(self, seen: list[Sighting]) -> dict[Track, Sighting]:
        pairs = pair_up([track.place for track in self._tracks], [each.place for each in seen])
        return {self._tracks[track]: seen[sighting] for track, sighting in pairs.items()}

    def _confirm(self, pixels: Pixels, sightings: dict[Track, Sighting]) -> None:
        """Faces that were not followed get their points from the detector's boxes."""
        shapes = {track: track.shape for track in sightings}
        fresh = [track for track in sightings if not track.is_followed]
        if fresh and (landmarker := self._finder.landmarker):
            found = as_detections([sightings[track] for track in fresh])
            points, confidences = self._finder.fit(pixels, found, self._threads)
            sizes = own_sizes(landmarker, found, self._finder.box_style)
            for track, own, confidence, size in zip(
                fresh, as_complex(points), confidences.tolist(), sizes, strict=True
            ):
                shapes[track] = Shape.of(own, confidence, Template(landmarker, size))
        for track, sighting in sightings.items():
            track.confirm(pixels, sighting, shapes[track])

    def _finish_frame(self, sightings: dict[Track, Sighting]) -> list[Shown]:
        present = [track for track in self._tracks if track.is_followed or track in sightings]
        # Of two tracks on one face, the one that was followed there has the better claim, and then the older.
        present.sort(key=lambda track: not track.is_followed)
        visible = set(present) - {present[index] for index in twins([track.place for track in present])}
        shown = []
        for track in self._tracks:
            if track in visible:
                shown.append(track.show())
            else:
                track.miss()
        self._tracks = [track for track in self._tracks if track.misses <= _MOST_MISSES]
        return sorted(shown, key=lambda face: -face.sighting.score)

    def _as_faces(self, shown: list[Shown], origin: Origin) -> TrackedFaces:
        found = as_detections([face.sighting for face in shown])
        point_count = self._finder.landmarker.point_count if self._finder.landmarker else 0
        points = np.array([face.points for face in shown], np.complex128).reshape(len(shown), point_count)
        confidences = np.array([face.confidence for face in shown], np.float32)
        ids = np.array([face.id for face in shown], np.int64)
        return TrackedFaces(
            found.boxes, found.scores, as_pairs(points), confidences, found.angles, ids, origin=origin
        )
