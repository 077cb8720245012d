"""The one way to write a file: whole, or not at all."""

import io
import os
import stat
import sys
import time
from collections.abc import Buffer, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
lazy import fcntl
lazy from hashlib import sha256

PathLike = str | os.PathLike[str]

# Half-written files and locks both end in this, and last only as long as their process holds them.
_SCRATCH_SUFFIX = ".mien-part"
_SECONDS_BETWEEN_TRIES = 0.01
_ANY_WRITE_PERMISSION = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


class BusyError(OSError):
    """Another run has locked a path."""


@contextmanager
def writing(path: PathLike, *, replace: bool = True, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that takes the name ``path`` if the block succeeds, and leaves no trace if it fails.

    A file that is replaced keeps its mode. Without ``replace``, one that is there when the block ends raises
    `FileExistsError`. A ``durable`` file is on the disk before it takes the name, which costs milliseconds.
    """
    check_can_write(path)
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{os.urandom(8).hex()}{_SCRATCH_SUFFIX}")
    with _held(scratch) as raw:
        raw.name = os.fspath(path)
        _copy_access(target, scratch)
        try:
            with io.BufferedWriter(raw) as file:
                yield file
                file.flush()
                if durable:
                    raw.sync()
        except Exception:
            if not raw.failure:
                raise
        # Some libraries swallow the error of a write, and some turn it into one of their own.
        if raw.failure:
            raise OSError(raw.failure.errno, f"cannot be written: {raw.failure.strerror}", raw.name)
        if replace:
            scratch.replace(target)
        else:
            _give_free_name(scratch, target)


def write_bytes(path: PathLike, data: Buffer) -> None:
    write_pieces(path, [data])


def write_pieces(path: PathLike, pieces: Iterable[Buffer]) -> None:
    with writing(path) as file:
        file.writelines(pieces)


@contextmanager
def locked(path: PathLike, seconds_to_wait: float = 0) -> Iterator[None]:
    """Keep other runs from locking ``path``, which need not exist, until the block or the process ends."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = target.with_name(f".{sha256(os.fsencode(target.name)).hexdigest()[:16]}{_SCRATCH_SUFFIX}")
    deadline = time.monotonic() + seconds_to_wait
    with ExitStack() as stack:
        while True:
            _remove_if_abandoned(lock)
            with suppress(FileExistsError):
                stack.enter_context(_held(lock))
                break
            if time.monotonic() >= deadline:
                raise BusyError(f"{path}: another run is writing it, and holds {lock.name}")
            time.sleep(_SECONDS_BETWEEN_TRIES)
        yield


def remove_leftovers(folder: Path) -> None:
    """Remove the half-written files and the locks of runs that were killed. Those of running ones stay."""
    for scratch in folder.glob(f".*{_SCRATCH_SUFFIX}"):
        _remove_if_abandoned(scratch)


def check_can_write(path: PathLike) -> None:
    """Raise now what writing ``path`` would raise after a long job."""
    # The path is resolved first, because one through a folder that is yet to be made can lead back to a file.
    target = Path(path).resolve()
    with suppress(FileNotFoundError, NotADirectoryError):
        mode = target.stat().st_mode
        if stat.S_ISDIR(mode):
            raise IsADirectoryError(f"{path}: is a folder, expected a file name")
        if not stat.S_ISREG(mode):
            raise OSError(f"{path}: is a device or a pipe, expected an ordinary file")
        # The mode is checked too, because the system lets root write anything.
        if not mode & _ANY_WRITE_PERMISSION or not os.access(target, os.W_OK):
            raise PermissionError(f"{path}: is read-only; make it writable, or choose another name")
    _check_nearest_folder(path, target.parent)


def check_can_fill(folder: PathLike) -> None:
    """As `check_can_write`, for a folder that files are to be written in."""
    _check_nearest_folder(folder, Path(folder).resolve())


def _check_nearest_folder(path: PathLike, wanted: Path) -> None:
    folder = next(each for each in (wanted, *wanted.parents) if each.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise PermissionError(f"{path}: cannot be written, because {folder} is not a writable folder")


class _CheckedFile(io.FileIO):
    """A file that remembers a failed write, and that libraries cannot write to behind its back."""

    failure: OSError | None = None

    def write(self, data: Buffer, /) -> int:
        with self._remembering_failure():
            return super().write(data)

    def sync(self) -> None:
        with self._remembering_failure():
            os.fsync(super().fileno())

    def fileno(self) -> int:
        # Given a descriptor, Pillow writes to it directly and takes a short write for a whole one.
        raise io.UnsupportedOperation("fileno")

    @contextmanager
    def _remembering_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = error
            raise


@contextmanager
def _held(path: Path) -> Iterator[_CheckedFile]:
    """Create a file that lasts as long as the block, and that `_remove_if_abandoned` spares."""
    with ExitStack() as stack:
        while True:
            file = _CheckedFile(path, "x")
            if sys.platform == "win32":  # Windows itself refuses to remove an open file.
                break
            # The lock is on a copy of the descriptor, so that it outlasts the closing of the file.
            stack.callback(os.close, descriptor := os.dup(io.FileIO.fileno(file)))
            with suppress(OSError):  # Some network drives have no locks.
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            # Until it was locked, another run could take it for abandoned.
            if _is_named(descriptor, path):
                break
            file.close()
        stack.callback(path.unlink, missing_ok=True)
        yield stack.enter_context(file)


def _remove_if_abandoned(path: Path) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            path.unlink()
            return
        with path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_named(file.fileno(), path):
                path.unlink()


def _is_named(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def _copy_access(target: Path, scratch: Path) -> None:
    """Do this before writing, so that private contents are never open to others."""
    try:
        status = target.stat()
    except FileNotFoundError:
        return
    if sys.platform != "win32":
        # Only root may give a file away, but anyone may keep its group.
        for owner in (-1, status.st_uid):
            with suppress(OSError):
                os.chown(scratch, owner, status.st_gid)
    with suppress(PermissionError):  # Memory cards have no modes.
        scratch.chmod(stat.S_IMODE(status.st_mode))


def _give_free_name(scratch: Path, target: Path) -> None:
    """Unlike a rename, a link fails if the name is taken, however many runs try at once."""
    try:
        target.hardlink_to(scratch)
    except OSError:
        # Memory cards have no links, so there an empty file claims the name.
        target.touch(exist_ok=False)
        scratch.replace(target)
