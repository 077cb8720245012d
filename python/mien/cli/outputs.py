"""What a command may replace: never an input, and another file only with ``--overwrite``.

This is for outputs whose names are fixed. Folders of pictures, whose names can give way, are in `gallery`.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from mien._base.files import check_can_write, locked, remove_leftovers
lazy from mien.formats.dataset import Dataset
lazy from mien.formats.labels import read_backgrounds

type FileId = tuple[int, int]


@contextmanager
def reserved(output: Path, inputs: Iterable[Path], overwrite: bool) -> Iterator[Callable[[], None]]:
    """Refuse an output that must not be written, and keep other runs from it while the block does the work.

    ``inputs`` is gone through only if the output exists, so it may be a generator that is slow.
    A long job calls the yielded function just before it writes, in case a file has appeared meanwhile.
    """
    _check(output, inputs, overwrite)
    check_again = partial(_check, output, (), overwrite)
    with locked(output):
        check_again()
        remove_leftovers(output.resolve().parent)
        yield check_again


def _check(output: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    # The path is resolved first, because one through a folder that is yet to be made can lead back to an input.
    existing = file_id(output.resolve())
    if existing and existing in map(file_id, inputs):
        raise ValueError(
            f"{output}: is an input, which is never replaced; choose another name for the output"
        )
    check_can_write(output)
    if existing and not overwrite:
        raise FileExistsError(f"{output}: exists; choose another name, or give --overwrite to replace it")


def file_id(path: Path) -> FileId | None:
    """Return what is equal for all names of one file, links included, or None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def files_of(dataset: Dataset) -> Iterator[Path]:
    """Yield the label files that a dataset was read from, and the images that they name."""
    yield from dataset.sources
    yield from (labelled.image for labelled in dataset if isinstance(labelled.image, Path))


def files_of_backgrounds(source: Path | None) -> Iterator[Path]:
    """Yield a list or a folder of backgrounds, and the images in it."""
    if source:
        yield source
        yield from (image for image in read_backgrounds(source) if isinstance(image, Path))
