"""Finding the false positives of a classic cascade so far."""

import hashlib
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien._base.workers import map_on_threads
from mien.detection.detector import Detector
from mien.imaging.images import Pixels
from mien.training.cascades.scenes import Scene, join
from mien.training.run import Run

_SCALE_FACTOR = 1.2
_MOST_VIEW_PIXELS = 400_000
_VIEWS_PER_BATCH = 32
# A view counts as at least this many windows against the effort, because flat, ignored or tiny ones take time too.
_LEAST_WINDOWS_PER_VIEW = 20_000
_LEAST_RATE = 1e-9
# An image that is under this many windows wide or high only serves as a tile of a mosaic.
_LEAST_WINDOWS_ACROSS = 3
_UPSIDE_DOWN_SHARE = 0.2


@dataclass(frozen=True)
class Mined:
    windows: Pixels
    """A flat row for each."""
    rate: float
    """False positives per window scanned."""


@dataclass(frozen=True)
class Search:
    """What to look for, and for how long."""

    row_bytes: int
    max_overlap: float
    """A window with more IoU than this is too nearly on an object to be a negative."""
    views: int
    """Each view gives a few negatives, so that they come from about this many."""
    effort: float
    """Mining ends after this many millions of windows."""


class Miner:
    """Scans random views: a zoomed and flipped part of a photo, or a mosaic of images that are too small for that."""

    def __init__(self, scenes: list[Scene], window: tuple[int, int], run: Run) -> None:
        self._scenes, self._window, self._run = scenes, np.array(window), run
        self._small = [scene for scene in scenes if self._is_small(scene)]

    def mine(
        self, detector: Detector, search: Search, wanted: int, expected_rate: float, stream: tuple[int, ...]
    ) -> Mined:
        """Scan views until ``wanted`` negatives are found, or the effort is spent."""
        quota, effort = max(2, math.ceil(wanted / search.views)), 1e6 * search.effort
        most_views = max(effort / _LEAST_WINDOWS_PER_VIEW, 8 * search.views)
        found, seen_before = np.empty((wanted, search.row_bytes), np.uint8), set[bytes]()
        false_positives = windows = views = 0
        rate = planned_rate = max(expected_rate, _LEAST_RATE)

        def scan(number: int, _threads: int) -> tuple[Pixels, int, int]:
            random = self._run.random(*stream, number)
            # The view is large enough to hold a few times its quota of false positives.
            view = self.view(min(4 * quota / planned_rate, _MOST_VIEW_PIXELS), random)
            pixels, seed = np.ascontiguousarray(view.pixels), int(random.integers(2**63))
            rules = view.objects, view.ignored, search.max_overlap
            assert isinstance(detector._cascade, _engine.Cascade)
            return _engine.mine(detector._cascade, pixels, *rules, _SCALE_FACTOR, 2 * quota, seed)

        while len(seen_before) < wanted and windows < effort and views < most_views:
            for crops, hits, seen in map_on_threads(
                scan, range(views, views + _VIEWS_PER_BATCH), self._run.threads
            ):
                for crop in crops.reshape(-1, search.row_bytes)[: wanted - len(seen_before)]:
                    # A repeat leaves the count as it is, so the next crop takes its place.
                    found[len(seen_before)] = crop
                    seen_before.add(hashlib.sha256(crop).digest())
                false_positives, windows = false_positives + hits, windows + seen
            views += _VIEWS_PER_BATCH
            rate = (false_positives + 0.5) / (windows + 1)
            # Views grow by steps: a rate of zero may only mean that all hits so far were on objects.
            planned_rate = max(rate, planned_rate / 4)
            self._run.report.advance("Mining negatives", max(len(seen_before) / wanted, windows / effort), 1)
        self._run.report.advance("Mining negatives", 1, 1)
        return Mined(found[: len(seen_before)], rate)

    def _is_small(self, scene: Scene) -> bool:
        return bool((scene.size < _LEAST_WINDOWS_ACROSS * self._window).any())

    def view(self, pixels: float, random: np.random.Generator) -> Scene:
        """Return a random view of about this many pixels, or of a whole photo if that is less."""
        size = (2 * self._window + np.sqrt(pixels)).astype(int)
        scene = self._scenes[random.integers(len(self._scenes))]
        if self._is_small(scene):
            return self._mosaic(size, random)
        # Without zooming out, a small view would only ever hold fine texture.
        widest = max(float((scene.size / size).min()), 1.0)
        zoom = np.exp(random.uniform(-np.log(widest), 0) + random.uniform(-0.15, 0.25))
        part = np.minimum(size / zoom, scene.size).astype(int)
        scene = scene.part(random.integers(scene.size - part + 1), part)
        return self._flip(scene.resized(np.maximum(part * zoom, self._window).astype(int)), random)

    def _mosaic(self, size: NDArray[np.intp], random: np.random.Generator) -> Scene:
        """Lay small images out in rows, each from one to about four windows high."""
        rows: list[Scene] = []
        (width, height), bottom = size.tolist(), 0
        while bottom < height:
            row_height, right = round(self._window[1] * np.exp(random.uniform(0.0, 1.3))), 0
            tiles: list[Scene] = []
            while right < width:
                tile = self._flip(self._small[random.integers(len(self._small))], random)
                own_height, own_width = tile.pixels.shape
                tile_width = min(max(round(row_height * own_width / own_height), 1), 4 * width)
                tiles.append(tile.resized(np.array([tile_width, row_height])))
                right += tile_width
            rows.append(join(tiles, 0))
            bottom += row_height
        return join(rows, 1)

    def _flip(self, scene: Scene, random: np.random.Generator) -> Scene:
        # Objects keep their boxes, so a flipped one is neither a positive nor a negative.
        sideways, upside_down = random.random() < 0.5, random.random() < _UPSIDE_DOWN_SHARE
        scene = scene.flipped(0) if sideways else scene
        return scene.flipped(1) if upside_down else scene
