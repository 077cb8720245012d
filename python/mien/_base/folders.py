"""The files below a folder, in the order in which a person would list them."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

_NUMBER = re.compile(r"(?=[0-9])0*([0-9]*)")


def walk_files(
    root: Path,
    suffixes: Collection[str],
    on_error: Callable[[OSError], None] | None = None,
    on_skip: Callable[[Path], None] | None = None,
) -> Iterator[Path]:
    """Yield the files below ``root`` whose suffix, in lower case, is among ``suffixes``.

    A folder's own files come before its subfolders, and hidden entries are left out. ``on_skip`` is given each
    visible file with another suffix. A folder that cannot be read raises `OSError`, unless ``on_error`` takes it.
    """

    def fail(error: OSError) -> None:
        raise error

    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=on_error or fail, followlinks=True):
        # Datasets are often put together from links, and a link can lead back up.
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = _visible(subfolders)
        for path in (Path(folder, name) for name in _visible(names)):
            if path.suffix.lower() in suffixes:
                yield path
            elif on_skip:
                on_skip(path)


def _visible(names: Iterable[str]) -> list[str]:
    # Hidden entries hold copies and metadata, such as the ._* files of macOS.
    return natural_order(name for name in names if not name.startswith("."))


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort as text, but runs of digits by their value: 2 before 10."""
    return sorted(names, key=_natural_key)


def _natural_key(name: str) -> str:
    # Comparing lengths and then digits orders numbers of any size. One string takes far less memory than a list
    # of pieces, and a folder may hold a million names.
    return _NUMBER.sub(lambda number: f"\0{len(number[1]):09}{number[1]}", name) + f"\0\0{name}"
