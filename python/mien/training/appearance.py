"""What a stack of aligned crops looks like on average."""

import numpy as np
from numpy.typing import NDArray

_LEAST_CORRELATION = 0.9
# Added to each crop's standard deviation, so that a flat crop's noise is not magnified.
_NOISE_LEVEL = 5


def mean_appearance(crops: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Average (N, H, W) crops, each at unit contrast."""
    centred = crops - crops.mean(axis=(1, 2), keepdims=True, dtype=np.float32)
    centred /= centred.std(axis=(1, 2), keepdims=True) + _NOISE_LEVEL
    return np.asarray(centred.mean(axis=0), np.float32)


def mean_picture(crops: NDArray[np.uint8]) -> NDArray[np.uint8]:
    mean = mean_appearance(crops)
    return np.asarray(np.interp(mean, (mean.min(), mean.max() + 1e-6), (0, 255)), np.uint8)


def looks_symmetric(crops: NDArray[np.uint8]) -> bool:
    """Say whether the mean of (N, H, W) crops is much like its mirror image."""
    mean = mean_appearance(crops)
    return bool((mean * mean[:, ::-1]).sum() > _LEAST_CORRELATION * (mean * mean).sum())
