"""The names of points, and their order."""

import re
from collections.abc import Iterable

_NUMBER = re.compile(r"(?=[0-9])0*([0-9]*)")


def numbered_names(count: int) -> tuple[str, ...]:
    """Name points from 0, padded with zeros so that they also sort correctly as text."""
    digits = len(str(count - 1))
    return tuple(f"{index:0{digits}}" for index in range(count))


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort as text, but runs of digits by their value: 2 before 10."""
    return sorted(names, key=_natural_key)


def _natural_key(name: str) -> str:
    # Comparing lengths and then digits orders numbers of any size. One string takes far less memory than a list
    # of pieces, and a folder may hold a million names.
    return _NUMBER.sub(lambda number: f"\0{len(number[1]):09}{number[1]}", name) + f"\0\0{name}"
