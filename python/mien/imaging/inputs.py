"""From the files, folders and patterns that a user names to the files that they stand for."""

import glob
import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from mien._base.files import PathLike
from mien._base.folders import natural_order, walk_files
from mien.imaging.images import IMAGE_SUFFIXES


def expand(
    source: PathLike,
    suffixes: Collection[str] = IMAGE_SUFFIXES,
    on_error: Callable[[OSError], None] | None = None,
    on_skip: Callable[[Path], None] | None = None,
) -> Iterator[Path]:
    """Yield the files in a folder at any depth, those that a glob pattern matches, or else ``source`` itself.

    Only a file that is named outright may have any suffix. A folder or pattern without files is an error.
    ``on_error`` hears of the folders that cannot be read, which otherwise raise, and ``on_skip`` of the files that
    are passed over for their suffix.
    """
    name = os.fspath(source)
    if os.path.isdir(name):  # noqa: PTH112 - Path.is_dir raises for a long name
        matches, complaint = [name], "the folder holds no images"
    elif glob.escape(name) != name and not os.path.lexists(name):
        matches, complaint = glob.glob(name, recursive=True), "the pattern matches no images"  # noqa: PTH207
    else:
        yield Path(name)
        return
    is_empty = True
    # A pattern such as photos/** matches a folder and also what is in it.
    walked: set[Path] = set()
    for path in map(Path, natural_order(matches)):
        if walked and not walked.isdisjoint(path.parents):
            continue
        if path.is_dir():
            walked.add(path)
            for file in walk_files(path, suffixes, on_error, on_skip):
                is_empty = False
                yield file
        elif path.suffix.lower() in suffixes:
            is_empty = False
            yield path
        elif on_skip:
            on_skip(path)
    if is_empty:
        raise ValueError(f"{name}: {complaint}")
