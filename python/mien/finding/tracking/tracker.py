"""Deciding, in each frame, which faces the landmarker can follow and where the detector must look."""

import math
import operator
from typing import Unpack

import numpy as np

from mien._base.workers import thread_count
from mien.finding.finder import Finder, FindOptions, read_options
from mien.finding.results import Origin, TrackedFaces
from mien.finding.tracking import SCAN_EVERY
from mien.finding.tracking.appearance import CutWatcher
from mien.finding.tracking.places import Detection, as_arrays, duplicates, pair_up
from mien.finding.tracking.search import search, search_near
from mien.finding.tracking.shapes import fit_detections, follow_shapes
from mien.finding.tracking.track import Report, Track
from mien.imaging.images import ImageLike, Pixels, Planes, as_pixels, without_chroma

# An object keeps its id through this many frames in a row in which it is not seen.
_MOST_MISSES = 5


class FinderTracker:
    """Follows what a finder finds."""

    def __init__(self, finder: Finder, scan_every: int, threads: int | None) -> None:
        if operator.index(scan_every) < 1:
            raise ValueError(f"scan_every must be at least 1, got {scan_every}")
        self._finder, self._threads = finder, thread_count(threads)
        # Without a detector the box is the whole frame, which costs nothing to find.
        self._scan_every = scan_every if finder.detector else 1
        self._min_score = finder.detector.min_score if finder.detector else -math.inf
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
        frame : path, bytes, binary file, Pillow image or array
            Grey, RGB or RGBA. It is not kept, so its memory may be reused.

        Returns
        -------
        TrackedFaces
        """
        return self._update(as_pixels(frame), frame)

    def _update(self, image: Pixels | Planes, frame: ImageLike | None = None) -> TrackedFaces:
        pixels = without_chroma(image)
        self._take_size(pixels.shape[1], pixels.shape[0])
        for track in self._tracks:
            track.advance()
        self._follow(pixels)
        detections = self._detect(image)
        self._confirm(pixels, detections)
        return self._as_faces(self._finish_frame(detections), Origin(frame, self._size))

    def _take_size(self, width: int, height: int) -> None:
        if (width, height) != self._size:
            for track in self._tracks:
                track.rescale(width / self._size[0], height / self._size[1])
            self._size, self._frames_to_scan = (width, height), 0

    def _follow(self, pixels: Pixels) -> None:
        landmarker = self._finder.landmarker
        known = {track: shape for track in self._tracks if (shape := track.sure_shape)}
        if not (known and landmarker and self._finder.detector):
            return
        shifts = [track.velocity for track in known]
        moved = follow_shapes(landmarker, pixels, list(known.values()), shifts, self._threads)
        for (track, before), now in zip(known.items(), moved, strict=True):
            track.follow(pixels, before, now)

    def _detect(self, pixels: Pixels | Planes) -> dict[Track, Detection]:
        """Run the detector where it is needed. A followed face that it then misses is no longer followed."""
        detections: dict[Track, Detection] = {}
        self._frames_to_scan -= 1
        if not self._cuts.is_cut(without_chroma(pixels)) and self._frames_to_scan > 0:
            in_doubt = [track for track in self._tracks if not track.is_followed]
            detections = self._search(pixels, in_doubt)
            # A face that has just vanished may have jumped, or there was a cut to a similar scene.
            if all(track in detections or track.misses or track.id is None for track in in_doubt):
                return detections
        self._frames_to_scan = self._scan_every
        detections |= self._scan(pixels)
        detections |= self._search(pixels, [track for track in self._tracks if track not in detections])
        for track in self._tracks:
            track.is_followed &= track in detections
        return detections

    def _scan(self, pixels: Pixels | Planes) -> dict[Track, Detection]:
        """Search the whole frame, and start a track for each new face."""
        seen = search(self._finder, pixels, self._threads)
        detections = self._assign(seen)
        claimed = set(detections.values())
        for detection in seen:
            if detection not in claimed:
                self._tracks.append(Track(detection))
                detections[self._tracks[-1]] = detection
        return detections

    def _search(self, pixels: Pixels | Planes, tracks: list[Track]) -> dict[Track, Detection]:
        detections = {}
        for track in tracks:
            # What is found may be a neighbour, so all tracks compete for it.
            if own := self._assign(search_near(self._finder, pixels, track.place_to_search)).get(track):
                detections[track] = own
        return detections

    def _assign(self, seen: list[Detection]) -> dict[Track, Detection]:
        pairs = pair_up([track.place for track in self._tracks], [each.place for each in seen])
        return {self._tracks[track]: seen[detection] for track, detection in pairs.items()}

    def _confirm(self, pixels: Pixels, detections: dict[Track, Detection]) -> None:
        """Faces that were not followed get their points from the detector's boxes."""
        shapes = {track: track.shape for track in detections}
        fresh = [track for track in detections if not track.is_followed]
        if fresh and self._finder.landmarker:
            found = as_arrays([detections[track] for track in fresh])
            shapes.update(zip(fresh, fit_detections(self._finder, pixels, found, self._threads), strict=True))
        for track, detection in detections.items():
            track.confirm(pixels, detection, shapes[track])

    def _finish_frame(self, detections: dict[Track, Detection]) -> list[Report]:
        present = [track for track in self._tracks if track.is_followed or track in detections]
        # Of two tracks on one face, the one that was followed there has the better claim, and then the older.
        present.sort(key=lambda track: not track.is_followed)
        visible = set(present) - {present[index] for index in duplicates([track.place for track in present])}
        reports = []
        for track in self._tracks:
            if track not in visible:
                track.miss()
                continue
            if track.id is None and track.is_credible(self._min_score):
                track.id, self._next_id = self._next_id, self._next_id + 1
            if track.id is not None:
                reports.append(track.report())
        self._tracks = [
            track for track in self._tracks if track.misses <= (0 if track.id is None else _MOST_MISSES)
        ]
        return sorted(reports, key=lambda face: -face.detection.score)

    def _as_faces(self, reports: list[Report], origin: Origin) -> TrackedFaces:
        found = as_arrays([face.detection for face in reports])
        point_count = self._finder.landmarker.point_count if self._finder.landmarker else 0
        points = np.array([face.points for face in reports], np.complex64)
        pairs = points.view(np.float32).reshape(len(reports), point_count, 2)
        confidences = np.array([face.confidence for face in reports], np.float32)
        ids = np.array([face.id for face in reports], np.int64)
        return TrackedFaces(found.boxes, found.scores, pairs, confidences, found.angles, ids, origin=origin)


class Tracker(FinderTracker):
    """Follows faces through frames: faster and steadier than `find_faces` on each, and with ids.

    A tracker is for one stream of frames, and one thread at a time.

    Parameters
    ----------
    scan_every : int
        The whole frame is searched once in this many frames, so a new face is found within that many.
    **options
        As in `find_faces`. A face that has been found is followed to any roll.

    Examples
    --------
    >>> tracker = mien.Tracker(min_size=80)
    >>> [tracker.update(frame).ids.tolist() for frame in ["photo.jpg", "photo.jpg"]]
    [[0], [0]]
    """

    def __init__(self, *, scan_every: int = SCAN_EVERY, **options: Unpack[FindOptions]) -> None:
        finder, threads = read_options("Tracker", options)
        super().__init__(finder, scan_every, threads)
