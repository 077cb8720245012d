"""Mapping a function over a stream of items on any executor, whose workers may be other processes."""

import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable
from enum import Enum
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
lazy import hashlib
lazy import platform
lazy from concurrent.futures import Executor, Future, ThreadPoolExecutor

import mien
from mien._base.workers import ITEMS_AHEAD_PER_WORKER, Work, stream_on_pool, thread_count

_REMEDY = "install the same mien on every machine"


def stream_on_executor[Item, Result](
    work: Work[Item, Result],
    items: Iterable[Item],
    executor: Executor,
    threads_each: int,
    in_flight: int | None,
) -> Generator[Result]:
    """As `stream_on_threads`, on the caller's executor."""
    in_flight = in_flight or ITEMS_AHEAD_PER_WORKER * thread_count(None)
    if isinstance(executor, ThreadPoolExecutor):
        return stream_on_pool(work, items, executor, threads_each, in_flight)
    return stream_parcel(Parcel(work), items, executor, threads_each, in_flight, copies=in_flight)


def stream_parcel[Item](
    parcel: Parcel,
    items: Iterable[Item],
    executor: Executor,
    threads_each: int,
    in_flight: int,
    copies: int,
    wait: Callable[[Future[Any]], Any] = lambda future: future.result(),
) -> Generator[Any]:
    """A parcel may hold large models, so only the first ``copies`` tasks carry it, unless a worker lacks it."""

    def submit(item: Item) -> Future[Any]:
        nonlocal copies
        contents = parcel.contents if copies > 0 else None
        copies -= 1
        return executor.submit(_run_parcel, parcel.key, contents, parcel.sender, item, threads_each)

    # `Executor.map` cannot submit an item again, and Dask's takes every item at once.
    pending: deque[tuple[Item, Future[Any]]] = deque()
    items = iter(items)
    try:
        while True:
            pending.extend((item, submit(item)) for item in islice(items, in_flight - len(pending)))
            if not pending:
                return
            item, future = pending.popleft()
            result = wait(future)
            if result is _Reply.PARCEL_UNKNOWN:
                # A task cannot choose its worker, so several copies go out for one to reach the newcomer.
                copies = in_flight
                result = wait(submit(item))
            yield result
    except Exception as error:
        check_is_not_ours(error)
        raise
    finally:
        for _, future in pending:
            future.cancel()


class Installation(NamedTuple):
    """What decides the results besides the function that is sent. Bundled models travel by name."""

    version: str
    bundled_models: str

    def check_same(self, theirs: Installation, worker: str) -> None:
        if theirs.version != self.version:
            raise ValueError(f"{worker} has mien {theirs.version}, and this is {self.version}; {_REMEDY}")
        if theirs.bundled_models != self.bundled_models:
            raise ValueError(f"{worker} has other bundled models, and would give other results; {_REMEDY}")


def installation() -> Installation:
    return Installation(mien.__version__, _digest_of_bundled_models())


@cache
def _digest_of_bundled_models() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(mien.__file__).parent.glob("models/*.mien")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def check_is_not_ours(error: Exception) -> None:
    """Explain a worker's error, if it is that a module of mien is missing there. Dask may pass on only its text."""
    if "No module named 'mien" in str(error):
        raise ValueError(
            f"a worker or its scheduler has another version of mien, or none; {_REMEDY}"
        ) from error


class Parcel:
    """A pickled function, and the key by which a worker that has opened it knows it."""

    def __init__(self, work: Work[Any, Any]) -> None:
        self.sender = installation()
        self.contents = pickle.dumps(work)
        self.key = hashlib.sha256(self.contents).hexdigest()


class _Reply(Enum):
    PARCEL_UNKNOWN = 1


# On a worker, the parcels that it opened last. Workers outlive jobs, so they cannot keep every one.
_opened: deque[tuple[str, Work[Any, Any]]] = deque(maxlen=4)


def open_parcel(key: str, contents: bytes | None) -> Work[Any, Any] | None:
    """Return the function of this key, unpickling it only the first time."""
    for known, work in tuple(_opened):
        if known == key:
            return work
    if contents is None:
        return None
    unpickled: Work[Any, Any] = pickle.loads(contents)
    _opened.append((key, unpickled))
    return unpickled


def _run_parcel(key: str, contents: bytes | None, sender: Installation, item: object, threads: int) -> object:
    sender.check_same(installation(), f"a worker on {platform.node()}")
    work = open_parcel(key, contents)
    return _Reply.PARCEL_UNKNOWN if work is None else work(item, threads)
