"""Integral images: the sum of any rectangle in constant time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from mien import _engine
from mien.imaging.images import ImageLike, as_pixels

KINDS = ("plain", "squared", "tilted")


class IntegralImage:
    """Running sums of an image, from `integral_image`. It converts to and indexes as its `table`.

    Attributes
    ----------
    table : (H + 1, W + 1) int64 array
        The sums. The first row is zero.

    Examples
    --------
    >>> mien.integral_image(np.array([[1, 2], [3, 4]], np.uint8))[1:, 1:].tolist()
    [[1, 3], [4, 10]]
    """

    def __init__(self, sums: _engine.IntegralImage) -> None:
        self._sums = sums
        self.table: NDArray[np.int64] = sums.table()

    def sum(self, x: ArrayLike, y: ArrayLike, width: ArrayLike, height: ArrayLike) -> Any:
        """Return the sum of one rectangle, or of many.

        Parameters
        ----------
        x, y, width, height : int or array of int
            They broadcast. A tilted rectangle hangs from (x, y): its width runs down to the right, and its
            height down to the left.

        Returns
        -------
        int64, or an array of the broadcast shape

        Examples
        --------
        >>> mien.integral_image(np.ones((4, 6), np.uint8)).sum(0, 0, [1, 2, 3], 4).tolist()
        [4, 8, 12]
        """
        rects = np.stack(np.broadcast_arrays(x, y, width, height), axis=-1)
        if rects.size and rects.dtype.kind not in "iu":
            raise ValueError(f"rectangles must be integers, got dtype {rects.dtype}")
        # The engine refuses a clipped value as out of range, where a wrapped one might fit.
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
    image : path, bytes, binary file, Pillow image or array
    kind : {"plain", "squared", "tilted"}
        Entry [Y, X] sums the pixels, or their squares, with y < Y and x < X.
        A tilted entry sums those with y < Y and ``abs(x - X + 1) <= Y - y - 1``.

    Returns
    -------
    IntegralImage

    Examples
    --------
    >>> int(mien.integral_image(np.full((4, 6), 2, np.uint8)).sum(x=1, y=1, width=3, height=2))
    12
    """
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}, got {kind!r}")
    return IntegralImage(_engine.IntegralImage(as_pixels(image), kind == "squared", kind == "tilted"))
