"""The labelled objects, and patches cut on and around them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien._base.workers import map_on_threads
from mien.detection.soft import Frame, SoftStages
from mien.imaging.images import Pixels
from mien.training.cascades.scenes import Scene
from mien.training.cascades.soft.variation import BLURRED_SHARE, blur, relight

Poses = NDArray[np.float32]
"""(N, 5): x, y, size, angle and stretch, as in the engine."""

_CONTEXT, _LARGEST = 1.6, 100
# Some copies are cut by an edge of the image, and some of those by all four.
_CUT_SHARE, _TIGHT_SHARE = 0.12, 0.3
_RELIT_TOGETHER = 64
_CHUNK = 256


class Sighting(NamedTuple):
    """An object with its surroundings."""

    pixels: Pixels
    pose: NDArray[np.float64]
    share: float
    facing: int = 0
    """1 if it faces right, -1 if left, and otherwise 0."""

    def mirrored(self) -> Sighting:
        pose = self.pose * (-1, 1, 1, -1, 1) + (self.pixels.shape[1], 0, 0, 0, 0)
        return Sighting(self.pixels[:, ::-1].copy(), pose, self.share, -self.facing)

    def shrunk(self) -> Sighting:
        """Without the detail that no patch can hold."""
        height, width = np.array(self.pixels.shape) // 2
        if self.pose[2] < _LARGEST or min(width, height) < 1:
            return self
        half = _engine.resize(self.pixels[: 2 * height, : 2 * width], width, height)
        return self._replace(pixels=half, pose=self.pose * (0.5, 0.5, 0.5, 1, 1)).shrunk()

    def part(self, start: NDArray[Any], end: NDArray[Any]) -> Sighting:
        left, top = np.clip(start, 0, np.array(self.pixels.shape[::-1]) - 1).astype(int)
        right, bottom = np.maximum(np.ceil(end), (left + 1, top + 1)).astype(int)
        return self._replace(
            pixels=self.pixels[top:bottom, left:right], pose=self.pose - (left, top, 0, 0, 0)
        )


def sight(scene: Scene, box: NDArray[Any], roll: float, window: tuple[int, int]) -> Sighting:
    centre = box[:2] + box[2:] / 2
    stretch = np.log(box[2] / box[3] * window[1] / window[0])
    whole = Sighting(scene.pixels, np.array([*centre, np.sqrt(box[2] * box[3]), roll, stretch]), 1.0)
    if scene.is_filled_by(box):
        # Repeating its edge would leave streaks around a crop, which no real object has.
        margin = int(min(scene.size))
        return Sighting(
            np.pad(scene.pixels, margin, "reflect"), np.add(whole.pose, (margin, margin, 0, 0, 0)), 1.0
        ).shrunk()
    return whole.part(centre - _CONTEXT * box[2:].max(), centre + _CONTEXT * box[2:].max()).shrunk()


def variants(
    plain: Sighting, window: tuple[int, int], mirror: bool, random: np.random.Generator
) -> list[Sighting]:
    """The object as it is, out of focus, and cut by the edges of the image."""
    found = []
    for each in (plain, plain.mirrored()) if mirror else (plain,):
        size = each.pose[2]
        detail = random.uniform(0.4, 0.8) * np.sqrt(window[0] * window[1])
        blurred = blur(each.pixels, max(size / detail, 1.2))
        # How far the image reaches to either side in x and y, in halves of the box.
        reach = random.uniform(0.85, 1.3, (2, 2)) if random.random() < _TIGHT_SHARE else np.full((2, 2), 1e3)
        reach[tuple(random.integers(2, size=2))] = random.uniform(0.35 if reach.max() > 2 else 0.85, 1.1)
        corners = each.pose[:2] + reach * [[-1], [1]] * size * np.array(window) / np.sqrt(np.prod(window)) / 2
        found += [
            each._replace(share=1 - BLURRED_SHARE - _CUT_SHARE),
            each._replace(pixels=blurred, share=BLURRED_SHARE),
            each.part(*corners)._replace(share=_CUT_SHARE),
        ]
    return found


def facing_right(sightings: Sequence[Sighting]) -> list[Sighting]:
    """One that faces left gives its share to its mirror image."""
    return [each._replace(share=each.share * (1 + each.facing)) for each in sightings if each.facing >= 0]


class Copies:
    """``count`` copies of the sightings in all, with a pose for each."""

    def __init__(
        self, sightings: Sequence[Sighting], count: int, random: np.random.Generator, threads: int
    ) -> None:
        self._sightings, self._random, self._threads = sightings, random, threads
        ends = np.cumsum([each.share for each in sightings])
        self._ends = np.append(0, np.round(ends * (count / ends[-1])).astype(int))
        self.truth = np.repeat([each.pose for each in sightings], np.diff(self._ends), axis=0).astype(
            np.float32
        )
        self.poses = self.truth * np.array([1, 1, 1, 0, 0], np.float32)

    def disturb(self, moves: NDArray[Any]) -> None:
        """By (N, 4) shifts, scales and turns."""
        self.poses = _engine.moved(self.poses, np.column_stack([moves, self.poses[:, 4]]))

    def moves_left(self) -> Poses:
        """From the poses to the truth, as the engine's `moved` takes them."""
        start, end = self.poses, self.truth
        shift = ((end[:, :2] - start[:, :2]) @ [1, 1j]) * np.exp(1j * start[:, 3]) / start[:, 2]
        columns = shift.real, shift.imag, np.log(end[:, 2] / start[:, 2]), end[:, 3] - start[:, 3], end[:, 4]
        return np.column_stack(columns).astype(np.float32)

    def follow(self, cascade: SoftStages, room: Pixels) -> None:
        """Let the last stage move the poses, as it would in detection."""
        frame = cascade.stages[-1].frame
        patches = room.reshape(-1)[: len(self.poses) * frame.engine.bytes].reshape(len(self.poses), -1)
        self._cut(frame, patches)
        self.poses = _engine.moved(self.poses, cascade.look(patches, self._threads)[1])

    def cut(self, frame: Frame, patches: Pixels) -> None:
        self._cut(frame, patches)
        order = self._random.permutation(len(patches))
        for rows in np.array_split(order, -(-len(order) // _RELIT_TOGETHER)):
            patches[rows] = relight(patches[rows], self._random)

    def _cut(self, frame: Frame, patches: Pixels) -> None:
        def cut_some(first: int, _threads: int) -> None:
            for index in range(first, min(first + _CHUNK, len(self._sightings))):
                start, end = self._ends[index : index + 2]
                if start < end:
                    patches[start:end] = frame.engine.cut(
                        self._sightings[index].pixels, self.poses[start:end]
                    )

        map_on_threads(cut_some, range(0, len(self._sightings), _CHUNK), self._threads)
