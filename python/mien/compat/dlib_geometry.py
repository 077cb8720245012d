"""dlib's points and rectangles. Import them from ``mien.compat.dlib``."""

import math
from dataclasses import dataclass
from typing import Any, Protocol, Self


class RectangleLike(Protocol):
    """Our rectangle, or dlib's own."""

    def left(self) -> int: ...
    def top(self) -> int: ...
    def right(self) -> int: ...
    def bottom(self) -> int: ...


def _whole(value: Any) -> int:
    """Convert as dlib does: it truncates a ``float32``, but refuses a Python float, which a ``float64`` is."""
    if type(value) is int:
        return value
    if isinstance(value, float) or not hasattr(value, "__int__") or not math.isfinite(value):
        raise TypeError(f"expected an integer, got {value!r:.100}; convert it with int() or round()")
    return int(value)


@dataclass(slots=True, eq=False, repr=False)
class _Vector:
    x: Any
    y: Any

    def normalize(self) -> dpoint:
        return self / math.hypot(self.x, self.y)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.x + other.x, self.y + other.y)

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.x - other.x, self.y - other.y)

    def __mul__(self, factor: float) -> dpoint:
        return dpoint(self.x * factor, self.y * factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> dpoint:
        return dpoint(self.x / divisor, self.y / divisor)

    def __eq__(self, other: object) -> bool:
        return (self.x, self.y) == (getattr(other, "x", None), getattr(other, "y", None))

    def __hash__(self) -> int:
        return hash((self.x, self.y))

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self}"


class point(_Vector):
    """A pixel: ``point(x, y)``, or the nearest one to another point or to a pair.

    Examples
    --------
    >>> point(1, 2) + point(dpoint(0.6, 3.2))
    point(2, 5)
    """

    __slots__ = ()

    def __init__(self, x: Any, y: int | None = None) -> None:
        if y is None:
            exact = dpoint(x)
            x, y = math.floor(exact.x + 0.5), math.floor(exact.y + 0.5)
        self.x: int = _whole(x)
        self.y: int = _whole(y)

    def __str__(self) -> str:
        return f"({self.x}, {self.y})"


class dpoint(_Vector):
    """A point with fractions, which is what scaling a ``point`` gives.

    Examples
    --------
    >>> point(1, 2) / 4
    dpoint(0.25, 0.5)
    """

    __slots__ = ()

    def __init__(self, x: Any, y: float | None = None) -> None:
        pair = (x, y) if y is not None else (x.x, x.y) if hasattr(x, "x") else x
        super().__init__(*map(float, pair))

    def __str__(self) -> str:
        return f"({self.x:g}, {self.y:g})"


def edges(box: RectangleLike) -> tuple[int, int, int, int]:
    return box.left(), box.top(), box.right(), box.bottom()


class rectangle:
    """A box whose right and bottom are inside it: ``rectangle(left, top, right, bottom)``, or a copy of another.

    Its methods are those of dlib's.

    Examples
    --------
    >>> box = rectangle(10, 20, 39, 59)
    >>> box.width(), box.height(), box.center(), box.contains(39, 59)
    (30, 40, point(25, 40), True)
    """

    __slots__ = ("_edges",)

    def __init__(
        self, left: int | RectangleLike = 0, top: int = 0, right: int = -1, bottom: int = -1
    ) -> None:
        given: Any = edges(left) if hasattr(left, "left") else (left, top, right, bottom)  # type: ignore[arg-type]
        self._edges: tuple[int, ...] = tuple(map(_whole, given))

    def left(self) -> int:
        return self._edges[0]

    def top(self) -> int:
        return self._edges[1]

    def right(self) -> int:
        return self._edges[2]

    def bottom(self) -> int:
        return self._edges[3]

    def is_empty(self) -> bool:
        return self.left() > self.right() or self.top() > self.bottom()

    def width(self) -> int:
        return 0 if self.is_empty() else self.right() - self.left() + 1

    def height(self) -> int:
        return 0 if self.is_empty() else self.bottom() - self.top() + 1

    def area(self) -> int:
        return self.width() * self.height()

    def tl_corner(self) -> point:
        return point(self.left(), self.top())

    def tr_corner(self) -> point:
        return point(self.right(), self.top())

    def bl_corner(self) -> point:
        return point(self.left(), self.bottom())

    def br_corner(self) -> point:
        return point(self.right(), self.bottom())

    def center(self) -> point:
        # As in dlib, a centre that lies between two pixels goes to the one farther from zero.
        doubled = self.left() + self.right() + 1, self.top() + self.bottom() + 1
        return point(*(int((value - (value < 0)) / 2) for value in doubled))

    def dcenter(self) -> point:
        return point(((self.left() + self.right()) / 2, (self.top() + self.bottom()) / 2))

    def contains(self, x: Any, y: int | None = None) -> bool:
        """Test a point, an x and a y, or a rectangle."""
        if hasattr(x, "left"):
            return rectangle(x) + self == self
        column, row = (x.x, x.y) if y is None else (_whole(x), _whole(y))
        return bool(self.left() <= column <= self.right() and self.top() <= row <= self.bottom())

    def intersect(self, rectangle: RectangleLike) -> rectangle:
        lefts, tops, rights, bottoms = zip(self._edges, edges(rectangle), strict=True)
        return type(self)(max(lefts), max(tops), min(rights), min(bottoms))

    def __add__(self, other: Any) -> rectangle:
        """Return the smallest rectangle around this one and another, or a point."""
        added = rectangle(other) if hasattr(other, "left") else rectangle(other.x, other.y, other.x, other.y)
        if added.is_empty() or self.is_empty():
            return self if added.is_empty() else added
        lefts, tops, rights, bottoms = zip(self._edges, added._edges, strict=True)
        return rectangle(min(lefts), min(tops), max(rights), max(bottoms))

    def __eq__(self, other: Any) -> bool:
        return hasattr(other, "bottom") and self._edges == edges(other)

    def __hash__(self) -> int:
        return hash(self._edges)

    def __str__(self) -> str:
        return f"[{self.tl_corner()} {self.br_corner()}]"

    def __repr__(self) -> str:
        return f"rectangle({','.join(map(str, self._edges))})"


class points(list[point]):
    """A list of points.

    Examples
    --------
    >>> points([point(1, 2)])[0].y
    2
    """


class rectangles(list[rectangle]):
    """A list of rectangles.

    Examples
    --------
    >>> [box.area() for box in rectangles([rectangle(0, 0, 1, 2)])]
    [6]
    """
