"""Finding the faces in many images."""

import io
import operator
import os
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple, Unpack
lazy from concurrent.futures import Executor

from mien._base.workers import stream_on_threads, thread_count
from mien.errors import ImageError
from mien.finding.finder import Finder, FindOptions, read_options
from mien.finding.results import Faces
from mien.imaging.images import Encoded, is_encoded
from mien.imaging.inputs import expand
from mien.imaging.opening import name_of, read_contents
lazy from mien._base.streaming import stream_on_executor

FILE_ERRORS = (ImageError, OSError)
"""What one bad file raises. Any other error would be raised by every file."""


class Outcome(NamedTuple):
    """One file's faces, or else the reason why it could not be read.

    Attributes
    ----------
    path : path, bytes or binary file
        As it was given.
    faces : Faces or None
    error : ImageError, OSError or None

    Examples
    --------
    >>> next(mien.find_faces_in(["photo.jpg"], min_size=80))
    Outcome(path='photo.jpg', faces=<Faces: 1, with 68 points each>, error=None)
    """

    path: Encoded
    faces: Faces | None
    error: Exception | None


def find_faces_in(
    paths: Encoded | Iterable[Encoded],
    *,
    executor: Executor | None = None,
    in_flight: int | None = None,
    **options: Unpack[FindOptions],
) -> Generator[Outcome]:
    """Run `find_faces` on many files at once, and yield their outcomes in order, as they are asked for.

    Parameters
    ----------
    paths : iterable of paths, bytes or binary files; or one folder or glob pattern
        An iterable may be endless. A binary file is read as soon as it is taken, and may then be closed.
    executor : concurrent.futures.Executor, optional
        Threads, processes or a cluster, which is left running. The default is a thread for each core.
    in_flight : int, optional
        The most files that are taken ahead. The default is four for each core of this machine; raise it for
        a larger cluster.
    **options
        As in `find_faces`. ``threads`` counts all threads; with an executor it counts those of each file, and
        is 1 by default.

    Yields
    ------
    Outcome
        ``path, faces, error``. A file that cannot be read or searched has an error and no faces, and the
        rest go on.

    Examples
    --------
    >>> for path, faces, error in mien.find_faces_in(["photo.jpg", "missing.jpg"], min_size=80):
    ...     print(path, type(error).__name__ if error else len(faces))
    photo.jpg 1
    missing.jpg FileNotFoundError
    """
    if in_flight is not None and operator.index(in_flight) < 1:
        raise ValueError(f"in_flight must be at least 1, got {in_flight}")
    finder, threads = read_options("find_faces_in", options)
    threads = thread_count(1 if executor and threads is None else threads)
    work = partial(faces_or_error, finder, Path.cwd())
    if isinstance(paths, str | os.PathLike):
        paths = expand(paths)
    elif is_encoded(paths):
        paths = [paths]
    taken: deque[Encoded] = deque()
    sources = (_portable(each, taken) for each in paths)
    if executor is None:
        return _outcomes(taken, stream_on_threads(work, sources, threads, in_flight))
    return _outcomes(taken, stream_on_executor(work, sources, executor, threads, in_flight))


def _portable(source: Encoded, taken: deque[Encoded]) -> Encoded | Exception:
    """Note the source in ``taken``, and return what a worker can use later and in another process."""
    taken.append(source)
    if not is_encoded(source) or isinstance(source, str | os.PathLike | bytes):
        return source
    try:
        copy = io.BytesIO(source if isinstance(source, bytearray | memoryview) else read_contents(source))
    except (OSError, TypeError, ValueError) as error:
        return ImageError(f"{name_of(source)}: {error}")
    copy.name = name_of(source)
    return copy


def _outcomes(taken: deque[Encoded], results: Generator[Faces | Exception]) -> Generator[Outcome]:
    with closing(results):
        for result in results:
            source = taken.popleft()
            yield (
                Outcome(source, result, None) if isinstance(result, Faces) else Outcome(source, None, result)
            )


def faces_or_error(
    finder: Finder, working_folder: Path, source: Encoded | Exception, threads: int
) -> Faces | Exception:
    """Search one file of a batch. A relative path keeps its meaning on a worker with another working folder."""
    if isinstance(source, Exception):
        return source
    try:
        if isinstance(source, str | os.PathLike) and Path.cwd() != working_folder:
            source = working_folder / source
        return finder.find(source, threads)
    except FILE_ERRORS as error:
        # The traceback would keep a half-decoded image alive for as long as the error is kept.
        error.__cause__ = error.__context__ = None
        return error.with_traceback(None)
