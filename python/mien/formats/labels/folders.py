"""The files below a folder."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from mien._base.files import PathLike
from mien.formats.labels.names import natural_order
from mien.formats.labels.problems import LabelError
from mien.imaging.images import IMAGE_SUFFIXES


def list_images(folder: PathLike) -> list[Path]:
    """Return the image files in a folder and its subfolders, with 2 before 10.

    Suffixes may be in any case. Hidden files and folders are skipped. A folder's own files come before its
    subfolders. A folder that cannot be read raises `OSError`.
    """
    return list_files(Path(folder), IMAGE_SUFFIXES)


def list_files(root: Path, suffixes: Collection[str]) -> list[Path]:
    """As `list_images`, for other suffixes."""
    return list(walk_files(root, suffixes))


def walk_files(
    root: Path, suffixes: Collection[str], on_error: Callable[[OSError], None] | None = None
) -> Iterator[Path]:
    """As `list_files`, a folder at a time. With ``on_error``, one that cannot be read is passed over."""

    def fail(error: OSError) -> None:
        raise error

    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=on_error or fail, followlinks=True):
        # Datasets are often put together from links, and a link can lead back up.
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        # Hidden entries hold copies and metadata, such as the ._* files of macOS.
        subfolders[:] = natural_order(name for name in subfolders if not name.startswith("."))
        wanted = (name for name in names if Path(name).suffix.lower() in suffixes and name[0] != ".")
        yield from (Path(folder, name) for name in natural_order(wanted))


class ImagesByStem:
    """Finds images whose suffix the labels do not give, listing each folder once."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, list[Path]]] = {}

    def candidates(self, folder: Path, stem: str) -> list[Path]:
        if folder not in self._folders:
            images = self._folders[folder] = defaultdict(list)
            for path in folder.iterdir() if folder.is_dir() else ():
                if path.suffix.lower() in IMAGE_SUFFIXES:
                    images[path.stem].append(path)
        return self._folders[folder].get(stem, [])

    def only(self, folder: Path, stem: str) -> Path:
        if not (found := self.candidates(folder, stem)):
            raise LabelError(f"no image named {stem!r:.100} is in {folder}")
        if len(found) > 1:
            raise LabelError(f"several images have this name: {', '.join(sorted(p.name for p in found))}")
        return found[0]
