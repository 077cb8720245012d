"""Windows on the labelled objects, with their shifted, turned and mirrored copies."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mien.imaging.images import Pixels
from mien.training.appearance import looks_symmetric
from mien.training.cascades.scenes import Scene
from mien.training.cascades.settings import ClassicSettings
from mien.training.run import Run

MOST_AVERAGED = 5000
"""The mean positive is that of this many."""
_WINDOW_AREA = 640
_LEAST_SIDE, _MOST_SIDE = 6, 128
# The greatest changes at a jitter of 1. The first two are about how far a scan's nearest window can be off.
_SHIFT_PIXELS, _LOG_SCALE, _RADIANS = 0.8, 0.05, 0.06
_MOST_COPIES = 20


def choose_window(boxes: NDArray[Any]) -> tuple[int, int]:
    """A window of the boxes' usual shape, no larger than most of them."""
    aspect = np.median(boxes[:, 2] / boxes[:, 3])
    area = min(_WINDOW_AREA, np.median(boxes[:, 2] * boxes[:, 3]))
    width, height = np.sqrt([area * aspect, area / aspect]).round().clip(_LEAST_SIDE, _MOST_SIDE)
    return int(width), int(height)


class Positives:
    """``windows`` holds all originals first and then their copies; ``owners`` says whose each is."""

    def __init__(
        self, scenes: list[Scene], window: tuple[int, int], settings: ClassicSettings, run: Run, stream: int
    ) -> None:
        objects = [(scene, box) for scene in scenes for box in scene.objects]
        # A spare third makes up for those that early stages reject, and for the validation share.
        wanted = 1.3 * settings.positives / (1 - settings.validation)
        copies = int(np.clip(np.ceil(wanted / len(objects)), 2, _MOST_COPIES)) if settings.jitter else 1
        noise = settings.jitter * run.random(stream).uniform(-1, 1, (len(objects), copies, 4))
        # Each row is a shift in x and y, a scale and a turn. An object's first copy is the original.
        noise[:, 0] = 0
        cut = run.load(
            "Cutting positives", lambda i: _cut(*objects[i], window, noise[i]), range(len(objects))
        )
        windows = np.stack(cut, axis=1)
        self.mirrored = looks_symmetric(windows[0]) if settings.mirror is None else bool(settings.mirror)
        if self.mirrored and copies == 1:
            windows = np.concatenate([windows, windows])
        if self.mirrored:
            windows[1::2] = windows[1::2, :, :, ::-1]
        self.objects = len(objects)
        self.windows: Pixels = windows.reshape(-1, window[1], window[0])
        self.owners = np.tile(
            [index for index, scene in enumerate(scenes) for _ in scene.objects], len(windows)
        )


def plain_windows(objects: list[tuple[Scene, NDArray[Any]]], window: tuple[int, int]) -> Pixels:
    return np.concatenate([_cut(scene, box, window, np.zeros((1, 4))) for scene, box in objects])


def _cut(scene: Scene, box: NDArray[Any], window: tuple[int, int], noise: NDArray[Any]) -> Pixels:
    """Sample a window for each row of ``noise`` bilinearly, without smoothing, as the pyramid does."""
    pixels, (width, height), is_crop = scene.pixels, scene.size.tolist(), scene.is_filled_by(box)
    # A box in a photo keeps its centre and area, and takes the window's shape. A crop has no room for that.
    steps = box[2:] / window if is_crop else np.full(2, np.sqrt(box[2] * box[3] / (window[0] * window[1])))
    across, down = (np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in window)
    # Points are complex numbers, so that one product turns and scales them.
    shift = (_SHIFT_PIXELS * noise[:, :2] @ [1, 1j]).astype(np.complex64)[:, None, None]
    turn = np.exp(noise[:, 2:] @ [_LOG_SCALE, 1j * _RADIANS]).astype(np.complex64)[:, None, None]
    grid = (across + 1j * down[:, None]) * turn + shift
    centre = box[:2] + box[2:] / 2 - 0.5
    x = (grid.real * steps[0] + centre[0]).clip(0, width - 1)
    y = (grid.imag * steps[1] + centre[1]).clip(0, height - 1)
    left, top = x.astype(np.intp), y.astype(np.intp)
    right, bottom = np.minimum(left + 1, width - 1), np.minimum(top + 1, height - 1)
    x -= left
    upper, lower = (pixels[row, left] * (1 - x) + pixels[row, right] * x for row in (top, bottom))
    return np.asarray(upper + (lower - upper) * (y - top) + 0.5).astype(np.uint8)
