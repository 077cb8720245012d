"""The labelled objects, and the patches that are cut on and around them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien._base.workers import map_on_threads
from mien.detection.soft import Floats, PatchGeometry, SoftCascade
from mien.imaging.images import Pixels
from mien.training.cascades.scenes import Scene
from mien.training.cascades.soft.variation import BLURRED_SHARE, blur, relight

# A sample keeps the image this many box sides from the object's centre, and is halved until the object is smaller
# than this many pixels.
_CONTEXT, _LARGEST = 1.6, 100
# This share of the copies is cut by an edge of the image, and this share of those by all four.
_CUT_SHARE, _TIGHT_SHARE = 0.12, 0.3
_RELIT_TOGETHER = 64
_SAMPLES_PER_TASK = 256


class Pose(NamedTuple):
    """Where an object lies, as in the engine. An array of poses has these as its columns."""

    x: Any
    y: Any
    size: Any
    """The square root of its area."""
    angle: Any
    """Its roll in radians, anticlockwise."""
    stretch: Any
    """The logarithm of its width over its height, less that of the window."""

    def shifted(self, x: float, y: float) -> Pose:
        return self._replace(x=self.x + x, y=self.y + y)


class Sample(NamedTuple):
    """An object with its surroundings."""

    pixels: Pixels
    pose: Pose
    share: float = 1.0
    """Its weight when copies are shared out."""
    facing: int = 0
    """1 if it faces right, -1 if left, and otherwise 0."""

    def mirrored(self) -> Sample:
        pose = self.pose._replace(x=self.pixels.shape[1] - self.pose.x, angle=0 - self.pose.angle)
        return Sample(self.pixels[:, ::-1].copy(), pose, self.share, -self.facing)

    def shrunk(self) -> Sample:
        """Drop the detail that no patch can hold, to save memory."""
        (height, width), pose = np.array(self.pixels.shape) // 2, self.pose
        if pose.size < _LARGEST or min(width, height) < 1:
            return self
        half = _engine.resize(self.pixels[: 2 * height, : 2 * width], width, height)
        return self._replace(
            pixels=half, pose=pose._replace(x=pose.x / 2, y=pose.y / 2, size=pose.size / 2)
        ).shrunk()

    def part(self, start: NDArray[Any], end: NDArray[Any]) -> Sample:
        left, top = np.clip(start, 0, np.array(self.pixels.shape[::-1]) - 1).astype(int)
        right, bottom = np.maximum(np.ceil(end), (left + 1, top + 1)).astype(int)
        return self._replace(pixels=self.pixels[top:bottom, left:right], pose=self.pose.shifted(-left, -top))


def sample_of(scene: Scene, box: NDArray[Any], roll: float, facing: int, window: tuple[int, int]) -> Sample:
    centre, (width, height) = box[:2] + box[2:] / 2, box[2:]
    stretch = np.log(width / height * window[1] / window[0])
    whole = Sample(
        scene.pixels, Pose(centre[0], centre[1], np.sqrt(width * height), roll, stretch), facing=facing
    )
    if scene.is_filled_by(box):
        # A crop is mirrored outward. Repeating its edge would leave streaks, which no real object has around it.
        margin = int(min(scene.size))
        padded = np.pad(scene.pixels, margin, "reflect")
        return whole._replace(pixels=padded, pose=whole.pose.shifted(margin, margin)).shrunk()
    reach = _CONTEXT * max(width, height)
    return whole.part(centre - reach, centre + reach).shrunk()


def variants(
    plain: Sample, window: tuple[int, int], mirror: bool, random: np.random.Generator
) -> list[Sample]:
    """Return the object as it is, out of focus, and cut by the edges of the image."""
    found, window_size = [], np.sqrt(window[0] * window[1])
    for each in (plain, plain.mirrored()) if mirror else (plain,):
        pose = each.pose
        blurred = blur(each.pixels, max(pose.size / (random.uniform(0.4, 0.8) * window_size), 1.2))
        # How far the image reaches before and after the centre, in x and y, in halves of the box. One edge is always
        # near, and cuts into the object if the others are far.
        is_tight = random.random() < _TIGHT_SHARE
        reach = random.uniform(0.85, 1.3, (2, 2)) if is_tight else np.full((2, 2), 1e3)
        reach[tuple(random.integers(2, size=2))] = random.uniform(0.85 if is_tight else 0.35, 1.1)
        corners = (pose.x, pose.y) + reach * [[-1], [1]] * pose.size * np.array(window) / window_size / 2
        found += [
            each._replace(share=1 - BLURRED_SHARE - _CUT_SHARE),
            each._replace(pixels=blurred, share=BLURRED_SHARE),
            each.part(*corners)._replace(share=_CUT_SHARE),
        ]
    return found


def facing_right(samples: Sequence[Sample]) -> list[Sample]:
    """Drop the samples that face left. Their mirror images face right, and get twice their share."""
    return [each._replace(share=each.share * (1 + each.facing)) for each in samples if each.facing >= 0]


class Copies:
    """``count`` copies of the samples in all. Each has the ``truth`` of its object, and a pose at which it is cut."""

    def __init__(
        self, samples: Sequence[Sample], count: int, random: np.random.Generator, threads: int
    ) -> None:
        self._samples, self._random, self._threads = samples, random, threads
        ends = np.cumsum([each.share for each in samples])
        self._ends = np.append(0, np.round(ends * (count / ends[-1])).astype(int))
        self.truth = np.repeat(
            np.array([each.pose for each in samples], np.float32), np.diff(self._ends), axis=0
        )
        # A scan's windows are upright, and have the window's shape.
        self.poses = self.truth * np.array(Pose(x=1, y=1, size=1, angle=0, stretch=0), np.float32)

    def disturb(self, moves: NDArray[Any]) -> None:
        """Move the poses by (N, 4) shifts in x and y, logarithms of scales, and turns."""
        self.poses = _engine.moved(self.poses, np.column_stack([moves, Pose(*self.poses.T).stretch]))

    def moves_left(self) -> Floats:
        """Return the moves from the poses to the truth, as the engine's `moved` takes them."""
        start, end = Pose(*self.poses.T), Pose(*self.truth.T)
        offsets = np.column_stack([end.x - start.x, end.y - start.y]) @ [1, 1j]
        shift = offsets * np.exp(1j * start.angle) / start.size
        columns = shift.real, shift.imag, np.log(end.size / start.size), end.angle - start.angle, end.stretch
        return np.column_stack(columns).astype(np.float32)

    def follow(self, cascade: SoftCascade, room: Pixels) -> None:
        """Let the last stage move the poses, as it would in detection. The memory of ``room`` is overwritten."""
        geometry = cascade.stages[-1].geometry
        patches = room.reshape(-1)[: len(self.poses) * geometry.engine.bytes].reshape(len(self.poses), -1)
        self._cut(geometry, patches)
        _, moves = cascade.predict_last_stage(patches, self._threads)
        self.poses = _engine.moved(self.poses, moves)

    def cut(self, geometry: PatchGeometry, patches: Pixels) -> None:
        """Fill ``patches`` with each copy at its pose, under a random light."""
        self._cut(geometry, patches)
        order = self._random.permutation(len(patches))
        for rows in np.array_split(order, math.ceil(len(order) / _RELIT_TOGETHER)):
            patches[rows] = relight(patches[rows], self._random)

    def _cut(self, geometry: PatchGeometry, patches: Pixels) -> None:
        def cut_some(first: int, _threads: int) -> None:
            for index in range(first, min(first + _SAMPLES_PER_TASK, len(self._samples))):
                start, end = self._ends[index : index + 2]
                if start < end:
                    patches[start:end] = geometry.engine.cut(
                        self._samples[index].pixels, self.poses[start:end]
                    )

        map_on_threads(cut_some, range(0, len(self._samples), _SAMPLES_PER_TASK), self._threads)
