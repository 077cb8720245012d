"""Leaves as 4-bit codes along a level's principal directions. cpp/include/mien/shape/model.hpp has the layout."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mien.landmarks.forests import Level

DEFAULT_LEAF_BYTES = 56
MAX_DECODED_BYTES = 2**31
# A code runs from 0 to 15, and stands for its distance from the middle.
_LARGEST_CODE, _MIDDLE = 15, 7.5
# Each 16-bit word holds four codes, at these bits.
_SHIFTS = np.array([0, 4, 8, 12], np.uint16)[:, None]
_CODES_PER_WORD = len(_SHIFTS)
# The size of a coded leaf is a multiple of this many bytes.
LEAF_BYTE_STEP = 16
# Directions are stored as 16-bit vectors of this length.
_UNIT_LENGTH = 32767
# A multiplier must fit 16 bits. The engine adds up codes times multipliers in 32 bits, of which codes take 8.
_MOST_MULTIPLIER, _MOST_MULTIPLIER_SUM = 32000, 2**23
# Dividing each direction by this power of its spread gives the weak ones some of a code's range, and leaves the
# strong ones most of it.
_EVENING = 0.7
# More codes than this for one direction would be finer than the 16 bits in which the engine adds them up.
_MOST_DIGITS = 3


def check_leaf_bytes(leaf_bytes: int) -> None:
    if not 16 <= leaf_bytes <= 1024:
        raise ValueError(f"leaf_bytes must be 16 to 1024, got {leaf_bytes}")


def check_decodable(levels: Sequence[Level]) -> None:
    """A code of 16 bytes can stand for thousands of points, so a small model can be too large to decode."""
    size = sum(
        len(level.splits) * 2**level.depth * level.constants.nbytes
        for level in levels
        if level.constants is not None
    )
    if size > MAX_DECODED_BYTES:
        raise ValueError(
            f"the leaves cannot be decoded: {size:,} bytes are over the limit of {MAX_DECODED_BYTES:,}"
        )


def encode_levels(levels: Sequence[Level], leaf_bytes: int) -> list[Level]:
    """Store a finished model's leaves in at most ``leaf_bytes`` each on average, as exactly as that allows."""
    check_leaf_bytes(leaf_bytes)
    if all(
        level.leaves is not None and level.leaves.shape[2] * level.leaves.itemsize <= leaf_bytes
        for level in levels
    ):
        return list(levels)
    # An average between two possible sizes is a mix of both. The early levels gain most from the larger one.
    steps, rest = divmod(leaf_bytes, LEAF_BYTE_STEP)
    larger = len(levels) * rest // LEAF_BYTE_STEP
    sizes = [LEAF_BYTE_STEP * (steps + (index < larger)) for index in range(len(levels))]
    check_decodable([level for level, size in zip(levels, sizes, strict=True) if level.code_bytes > size])
    return [encode(level, size, _MOST_DIGITS) for level, size in zip(levels, sizes, strict=True)]


def encode(level: Level, leaf_bytes: int, most_digits: int = 1) -> Level:
    """If there is room, a direction gets up to ``most_digits`` codes, each 16 times finer than the one before.

    Training does without, because its later levels correct the rounding of the earlier ones.
    """
    if 0 < level.code_bytes <= leaf_bytes or not len(level.splits):
        return level
    leaves = decode(level).astype(np.float64)
    # Every tree contributes one leaf, so what a tree's leaves share can move into one constant.
    centres = np.median(leaves, axis=1, keepdims=True)
    rows = (leaves - centres).reshape(-1, leaves.shape[2])
    # One word of a leaf is its multiplier.
    digits = int(np.clip(_CODES_PER_WORD * (leaf_bytes // 2 - 1) // rows.shape[1], 1, most_digits))
    useful_bytes = LEAF_BYTE_STEP * math.ceil((digits * rows.shape[1] / 2 + 2) / LEAF_BYTE_STEP)
    words = min(leaf_bytes, useful_bytes) // 2
    directions = _principal_directions(rows, _CODES_PER_WORD * (words - 1))
    coefficients = rows @ directions.T
    spreads = np.abs(coefficients).mean(axis=0) ** _EVENING
    spreads = np.maximum(spreads, spreads.max() * 1e-3 + 1e-12)
    scaled = coefficients / spreads
    # Finer digits cannot make up for a clipped value, so with them the step must cover the largest.
    steps = _best_steps(scaled) if digits == 1 else _covering_steps(scaled)
    largest_sum = steps.reshape(len(leaves), -1).max(axis=1).sum()
    unit = max(steps.max() / _MOST_MULTIPLIER, largest_sum / _MOST_MULTIPLIER_SUM, 1e-20)
    multipliers = np.rint(steps / unit) if digits == 1 else np.ceil(steps / unit)
    shares = (_LARGEST_CODE + 1.0) ** -np.arange(digits)
    codes = _round_in_digits(scaled, multipliers * unit, shares)
    directions, spreads = np.tile(directions, (digits, 1)), np.outer(shares, spreads).ravel()
    packed = np.bitwise_or.reduce(_by_word(codes, words) << _SHIFTS, axis=1)
    packed[:, -1] = multipliers[:, 0]
    pairs = _by_word(np.rint(directions.T * _UNIT_LENGTH), words).reshape(-1, 2 * words, 2).swapaxes(0, 1)
    return level._replace(
        leaves=None,
        codes=packed.view(np.uint8).reshape(*leaves.shape[:2], -1),
        scales=_by_word(spreads[None] * unit, words).ravel().astype(np.float32),
        directions=pairs.astype(np.int16),
        constants=centres.sum(axis=(0, 1)).astype(np.float32),
    )


def decode(level: Level) -> NDArray[np.float32]:
    """Return a level's leaves as whole shapes."""
    if level.leaves is not None:
        return level.leaves
    assert not (
        level.codes is None or level.scales is None or level.directions is None or level.constants is None
    )
    packed = level.codes.view(np.uint16)
    codes = (packed[:, :, None] >> _SHIFTS & _LARGEST_CODE).reshape(*packed.shape[:2], len(level.scales))
    coefficients = (codes - _MIDDLE) * packed[..., -1:].view(np.int16) * level.scales
    directions = level.directions.swapaxes(1, 2).reshape(len(level.scales), -1) / _UNIT_LENGTH
    return np.asarray(coefficients @ directions + level.constants / max(len(packed), 1), np.float32)


def _principal_directions(rows: NDArray[Any], count: int) -> NDArray[Any]:
    # The longest leaves are the ones that few samples reach, so they are shortened to count no more than the rest.
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    evened = rows / np.maximum(lengths, np.median(lengths) + 1e-30)
    if len(evened) < evened.shape[1]:
        return np.linalg.svd(evened, full_matrices=False)[2][:count]
    return np.linalg.eigh(evened.T @ evened)[1].T[::-1][:count]


def _round(values: NDArray[Any], steps: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.rint(values / np.maximum(steps, 1e-30) + _MIDDLE).clip(0, _LARGEST_CODE))


def _round_in_digits(values: NDArray[Any], steps: NDArray[Any], shares: NDArray[Any]) -> NDArray[np.uint16]:
    """Round to each share of the steps in turn what the earlier ones have left, and put the codes side by side."""
    digits = []
    for share in shares:
        digits.append(_round(values, steps * share))
        values = values - (digits[-1] - _MIDDLE) * steps * share
    return np.hstack(digits).astype(np.uint16)


def _covering_steps(values: NDArray[Any]) -> NDArray[Any]:
    """The step at which each row's largest value gets the outermost code."""
    return np.asarray(np.abs(values).max(axis=1, keepdims=True) / _MIDDLE)


def _best_steps(values: NDArray[Any]) -> NDArray[Any]:
    """Choose each row's step by trial. A step that clips the largest value often serves the others better."""
    trials = np.multiply.outer(np.linspace(0.75, 1.05, 7), _covering_steps(values))
    errors = [np.square((_round(values, steps) - _MIDDLE) * steps - values).sum(axis=1) for steps in trials]
    return np.asarray(trials[np.argmin(errors, axis=0), np.arange(len(values))])


def _by_word(columns: NDArray[Any], words: int) -> NDArray[Any]:
    """Rearrange (N, directions) into (N, 4, words), leaving the last word zero for the multiplier."""
    padded = np.pad(columns, ((0, 0), (0, _CODES_PER_WORD * words - columns.shape[1])))
    return np.ascontiguousarray(padded.reshape(-1, words, _CODES_PER_WORD).swapaxes(1, 2))
