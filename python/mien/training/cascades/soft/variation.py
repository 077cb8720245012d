"""Changes of light and sharpness. Both classes get the same ones, so that ferns cannot tell them apart by these."""

import numpy as np

from mien import _engine
from mien.imaging.images import Pixels

BLURRED_SHARE = 0.15
_FADED_SHARE = 0.3


def relight(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Change the gamma and, now and then, lower the contrast."""
    gain = np.exp(random.uniform(-1.6, 0)) if random.random() < _FADED_SHARE else 1.0
    levels = np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.25)) * gain + random.uniform(0, 1 - gain)
    return np.asarray((255 * levels).round().astype(np.uint8).take(pixels))


def blur(pixels: Pixels, factor: float) -> Pixels:
    """Keep the detail that an image ``factor`` times smaller would have."""
    height, width = pixels.shape
    small = np.ascontiguousarray(pixels)
    # Steps of less than a half keep bilinear resizing from aliasing.
    for each in np.geomspace(1, factor, int(np.log2(factor)) + 2)[1:]:
        small = _engine.resize(small, max(round(width / each), 1), max(round(height / each), 1))
    return _engine.resize(small, width, height)


def vary_view(pixels: Pixels, random: np.random.Generator) -> Pixels:
    if random.random() < BLURRED_SHARE:
        pixels = blur(pixels, random.uniform(1.5, 3))
    return relight(pixels, random)
