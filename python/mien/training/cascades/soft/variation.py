"""Random changes of light, colour and view. Positives and negatives get the same, so that neither is known by them."""

import numpy as np
from numpy.typing import NDArray

from mien.detection.soft import Floats, PatchGeometry
from mien.training.cascades.settings import SoftSettings
from mien.training.cascades.soft.poses import ROLL, STRETCH, X, Y

type Variations = NDArray[np.void]

# The engine's `Variation`, which says what each field does.
_FIELDS = {
    "step": 2, "blur": (), "gain": (), "curve": (), "offset": (), "noise": (), "saturation": (), "tint": 2,
    "cover_centre": 2, "cover_radii": 2, "cover_level": (), "reach": 4, "seed": (),
}  # fmt: skip
_VARIATION = np.dtype([(name, np.float32, shape) for name, shape in _FIELDS.items()])
_NO_EDGE, _TEXTURED = 1e3, -1
# The shares of the samples that get each change.
_BLURRED, _DIMMED, _NOISY, _STRONGLY_TINTED, _TONED_AMONG_GREY = 0.15, 0.12, 0.3, 0.15, 0.3
_CUT_BY_ONE_EDGE, _CUT_BY_ALL_EDGES, _FLAT_AMONG_COVERS = 0.06, 0.02, 0.4
# A blurred object keeps about this many pixels of detail, or more.
_LEAST_DETAIL = 11


def no_variations(count: int) -> Variations:
    plain = np.zeros(count, _VARIATION)
    plain["step"] = plain["blur"] = plain["gain"] = plain["saturation"] = 1
    plain["reach"] = _NO_EDGE
    return plain


def draw_variations(
    sizes: Floats, geometry: PatchGeometry, settings: SoftSettings, random: np.random.Generator
) -> Variations:
    """Draw one for each sample. ``sizes`` are the samples' sizes in their photos."""
    count, varied = len(sizes), no_variations(len(sizes))

    def some(share: float) -> NDArray[np.bool_]:
        return random.random(count) < share

    varied["seed"] = random.integers(1 << 20, size=count)
    varied["step"] = np.exp(random.normal(0, 0.04 * settings.jitter, (count, 1)).clip(-0.15, 0.15) * (1, -1))
    varied["step"][some(0.5 if settings.mirror else 0), 0] *= -1
    # An object that is small in its photo is blurred enough already.
    is_blurred = some(_BLURRED) & (sizes > 1.25 * geometry.object_pixels)
    most_blur = max(geometry.object_pixels / _LEAST_DETAIL, 1)
    varied["blur"] = np.where(is_blurred, random.uniform(1, most_blur, count), 1)

    exposure = random.normal(0, 0.12, count).clip(-0.24, 0.24)
    varied["gain"] = gain = np.exp(np.where(some(_DIMMED), random.uniform(-1.4, 0, count), exposure))
    varied["offset"] = 200 * (1 - gain) * random.random(count) ** 2
    varied["curve"] = random.normal(0, 0.4, count).clip(-0.9, 0.9)
    varied["noise"] = some(_NOISY) * gain * random.uniform(0, 3, count)

    is_grey = some(settings.grey_share)
    varied["saturation"] = ~is_grey * np.exp(random.normal(0, 0.25, count).clip(-0.5, 0.5))
    tint_deviations = np.where(some(_STRONGLY_TINTED), 14, 3) * (~is_grey | some(_TONED_AMONG_GREY))
    varied["tint"] = random.normal(0, tint_deviations[:, None], (count, 2))

    direction = random.uniform(0, 2 * np.pi, count)
    distance = random.uniform(0.3, 0.65, (count, 1))
    varied["cover_centre"] = distance * np.column_stack([np.cos(direction), np.sin(direction)])
    varied["cover_radii"] = some(settings.covered_share)[:, None] * random.uniform(0.17, 0.47, (count, 2))
    varied["cover_level"] = np.where(some(_FLAT_AMONG_COVERS), random.uniform(30, 250, count), _TEXTURED)

    assert settings.window
    half_sides = np.tile(np.array(settings.window) / np.sqrt(np.prod(settings.window)) / 2, 2)
    cut, sides = np.flatnonzero(some(_CUT_BY_ONE_EDGE)), random.integers(4, size=count)
    varied["reach"][cut, sides[cut]] = half_sides[sides[cut]] * random.uniform(0.4, 1.4, len(cut))
    cut = np.flatnonzero(some(_CUT_BY_ALL_EDGES))
    varied["reach"][cut] = half_sides * random.uniform(0.85, 1.4, (len(cut), 4))
    return varied


def through(steps: Floats, moves: Floats) -> Floats:
    """Return moves in the photo as they look in patches that were cut with these (N, 2) steps.

    With the reciprocals of the steps, it takes moves in the patches back to the photo.
    """
    seen = moves.copy()
    seen[:, X] /= steps[:, 0]
    seen[:, Y] /= steps[:, 1]
    seen[:, ROLL] *= np.sign(steps[:, 0])
    seen[:, STRETCH] -= np.log(np.abs(steps[:, 0]) / steps[:, 1])
    return seen
