"""Writing files so that a reader never sees half of one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike, *, sole_writer: bool = False) -> Iterator[Path]:
    """Yield a scratch path that becomes ``path`` if the block succeeds, and is removed if it fails.

    A ``sole_writer`` always gets the same scratch path, so that a second try clears up after one that was killed.
    """
    import hashlib

    target = Path(path).resolve()
    check_can_write(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    tag = hashlib.sha256(os.fsencode(target.name)).digest()[:8] if sole_writer else os.urandom(6)
    scratch = target.with_name(f".{tag.hex()}.part{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: PathLike, data: bytes | memoryview) -> None:
    write_pieces(path, [data])


def write_pieces(path: PathLike, pieces: Iterable[bytes | memoryview]) -> None:
    """Write atomically, and make the data durable before it takes the name."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines(pieces)
        file.flush()
        os.fsync(file.fileno())


def check_can_write(path: PathLike) -> None:
    """Raise now what writing ``path`` would raise after a long job."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path}: is a folder, expected a file name")
    _check_nearest_folder(path, Path(path).resolve().parent)


def check_can_fill(folder: PathLike) -> None:
    """As `check_can_write`, for a folder that files are to be written in."""
    _check_nearest_folder(folder, Path(folder).resolve())


def _check_nearest_folder(path: PathLike, wanted: Path) -> None:
    folder = next(each for each in (wanted, *wanted.parents) if each.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise PermissionError(f"{path}: cannot be written, because {folder} is not a writable folder")
