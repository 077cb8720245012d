"""Integral images: the sum of any rectangle in constant time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from mien import _engine
from mien.imaging.images import ImageLike, as_pixels

KINDS = ("plain", "squared", "tilted")


class IntegralImage:
    """What `integral_image` returns. It converts to and indexes as its `table`."""

    def __init__(self, sums: _engine.IntegralImage) -> None:
        self._sums = sums
        self.table: NDArray[np.int64] = sums.table()
        """The (H + 1, W + 1) sums. The first row is zero."""

    def sum(self, x: ArrayLike, y: ArrayLike, width: ArrayLike, height: ArrayLike) -> Any:
        """Return the sum of one rectangle, or of many: the integer arguments broadcast.

        A tilted rectangle hangs from (x, y). Its width runs down to the right and its height down to the left.
        """
        rects = np.stack(np.broadcast_arrays(x, y, width, height), axis=-1)
        if rects.size and rects.dtype.kind not in "iu":
            raise ValueError(f"rectangles must be integers, got dtype {rects.dtype}")
        rows = rects.reshape(-1, 4).astype(np.int64).clip(-(2**31), 2**31 - 1).astype(np.int32)
        return self._sums.sums(rows).reshape(rects.shape[:-1])[()]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.table, dtype) if copy else np.asarray(self.table, dtype)

    def __getitem__(self, index: Any) -> Any:
        return self.table[index]


def integral_image(image: ImageLike, kind: str = "plain") -> IntegralImage:
    """Compute the 64-bit integral image of ``image``, after converting it to grey.

    Parameters
    ----------
    image : path, Pillow image or array
    kind : {"plain", "squared", "tilted"}
        Entry [Y, X] sums the pixels, or their squares, with y < Y and x < X.
        A tilted entry sums those with y < Y and ``abs(x - X + 1) <= Y - y - 1``.

    Examples
    --------
    >>> int(integral_image(np.full((4, 6), 2, np.uint8)).sum(x=1, y=1, width=3, height=2))
    12
    """
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}, got {kind!r}")
    return IntegralImage(_engine.IntegralImage(as_pixels(image), kind == "squared", kind == "tilted"))
