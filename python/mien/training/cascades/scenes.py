"""Photos with their objects and ignored regions, and the variations of them in which negatives are sought."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mien import _engine
from mien.formats.dataset import LabelledImage
from mien.imaging.images import ImageLike, Pixels, as_pixels
from mien.training.run import Run

type Boxes = NDArray[np.float64]

# Photos shrink to share this many pixels, but not below the least, nor so far that their objects lose detail.
PIXEL_BUDGET = 1e9
_LEAST_PIXELS = 320 * 240
_LEAST_OBJECT_SIDE = 48
# The engine's number for the grey that cascades read.
_LUMA = 0
# A photo whose Cb and Cr vary by no more than this is a grey one that was saved in colour.
_GREY_SPREAD = 4


def _no_boxes() -> Boxes:
    return np.empty((0, 4))


@dataclass(frozen=True)
class Scene:
    pixels: Pixels
    """The grey, or luma."""
    objects: Boxes = field(default_factory=_no_boxes)
    ignored: Boxes = field(default_factory=_no_boxes)
    chroma: tuple[Pixels, ...] = ()
    """Cb and Cr at half size, if the photo has colour and that was asked for. Parts and mosaics have none."""

    @property
    def size(self) -> NDArray[np.intp]:
        return np.array(self.pixels.shape[::-1])

    def arrays(self) -> tuple[NDArray[Any], ...]:
        return self.pixels, self.objects, self.ignored

    def is_filled_by(self, box: NDArray[Any]) -> bool:
        """Say whether the scene is a crop of this box alone."""
        return bool(np.abs(box - (0, 0, *self.size)).max() < 1e-3)

    @property
    def is_crop(self) -> bool:
        return any(self.is_filled_by(box) for box in self.objects)

    def part(self, start: NDArray[Any], size: NDArray[Any]) -> Scene:
        pixels = self.pixels[start[1] : start[1] + size[1], start[0] : start[0] + size[0]]
        return self._moved(pixels, -start, np.ones(2))

    def resized(self, size: NDArray[Any]) -> Scene:
        scene = self._moved(_engine.resize(self.pixels, *size.tolist()), np.zeros(2), size / self.size)
        if not self.chroma:
            return scene
        return replace(
            scene, chroma=tuple(_engine.resize(each, *((size + 1) // 2).tolist()) for each in self.chroma)
        )

    def flipped(self, axis: int) -> Scene:
        """Mirror in x (axis 0) or y."""
        pixels, *chroma = (each[::-1] if axis else each[:, ::-1] for each in (self.pixels, *self.chroma))
        if self._is_bare():
            return Scene(pixels, self.objects, self.ignored, tuple(chroma))
        boxes = self.objects.copy(), self.ignored.copy()
        for each in boxes:
            each[:, axis] = self.size[axis] - each[:, axis] - each[:, axis + 2]
        return Scene(pixels, *boxes, tuple(chroma))

    def with_reflections(self) -> Scene:
        """Surround the scene by its mirror images, as far as its shorter side is long. Their boxes are ignored."""
        half_margin = int(min(self.size)) // 2
        boxes = np.vstack([self.objects, self.ignored])
        reflected = boxes
        for axis in (0, 1):
            before, after = reflected.copy(), reflected.copy()
            before[:, axis] = -reflected[:, axis] - reflected[:, axis + 2]
            after[:, axis] = before[:, axis] + 2 * self.size[axis]
            reflected = np.vstack([reflected, before, after])
        shift = (2 * half_margin, 2 * half_margin, 0, 0)
        return Scene(
            np.pad(self.pixels, 2 * half_margin, "symmetric"),
            self.objects + shift,
            reflected[len(self.objects) :] + shift,
            tuple(np.pad(each, half_margin, "symmetric") for each in self.chroma),
        )

    def _moved(self, pixels: Pixels, shift: NDArray[Any], scale: NDArray[Any]) -> Scene:
        if self._is_bare():
            return Scene(pixels, self.objects, self.ignored)
        factors, offsets = np.concatenate([scale, scale]), (*shift, 0, 0)
        return Scene(pixels, self.objects * factors + offsets, self.ignored * factors + offsets)

    def _is_bare(self) -> bool:
        """Mosaics take millions of tiles without boxes, and arithmetic on empty arrays would dominate their time."""
        return not (len(self.objects) or len(self.ignored))


def join(scenes: Sequence[Scene], axis: int) -> Scene:
    """Lay scenes side by side (axis 0) or one below another, cut to the smallest across."""
    across = min(scene.pixels.shape[axis] for scene in scenes)
    starts = np.cumsum([0, *(scene.pixels.shape[1 - axis] for scene in scenes[:-1])])
    pixels = np.concatenate(
        [scene.pixels[:, :across] if axis else scene.pixels[:across] for scene in scenes], 1 - axis
    )

    def laid_out(boxes: list[Boxes]) -> Boxes:
        joined = np.concatenate(boxes, dtype=np.float64)
        joined[:, axis] += np.repeat(starts, list(map(len, boxes)))
        return joined

    return Scene(
        pixels, laid_out([each.objects for each in scenes]), laid_out([each.ignored for each in scenes])
    )


def load_scenes(
    task: str, sources: Sequence[LabelledImage | ImageLike], run: Run, colour: bool, pixel_budget: float
) -> list[Scene]:
    most_pixels = max(_LEAST_PIXELS, pixel_budget / max(len(sources), 1))

    def load(source: LabelledImage | ImageLike) -> Scene:
        image = as_pixels(source.image if isinstance(source, LabelledImage) else source)
        pixels, *chroma = _engine.to_ycbcr(image) if colour else [_engine.to_grey(image, _LUMA)]
        has_colour = any(np.ptp(each) > _GREY_SPREAD for each in chroma)
        scene = Scene(pixels, chroma=tuple(chroma) if has_colour else ())
        if isinstance(source, LabelledImage):
            boxes, ignored = source.object_boxes().astype(np.float64), source.ignored.astype(np.float64)
            scene = replace(scene, objects=boxes, ignored=ignored)
        smallest = np.sqrt(scene.objects[:, 2:].prod(axis=1)).min(initial=np.inf)
        scale = max(np.sqrt(most_pixels / scene.pixels.size), _LEAST_OBJECT_SIDE / smallest)
        return scene if scale >= 1 else scene.resized(np.ceil(scene.size * scale).astype(int))

    return run.load(task, load, sources)
