"""Mapping a function over a stream of items on any executor, whose workers may be other processes."""

import pickle
from collections import deque
from collections.abc import Generator, Iterable
from enum import Enum
from itertools import islice
from typing import Any
lazy import hashlib
lazy from concurrent.futures import Executor, Future, ThreadPoolExecutor

from mien._base.workers import ITEMS_AHEAD_PER_WORKER, Work, stream_on_pool, thread_count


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
    parcel: Parcel, items: Iterable[Item], executor: Executor, threads_each: int, in_flight: int, copies: int
) -> Generator[Any]:
    """A parcel may hold large models, so only the first ``copies`` tasks carry it, unless a worker lacks it."""

    def submit(item: Item) -> Future[Any]:
        nonlocal copies
        contents = parcel.contents if copies > 0 else None
        copies -= 1
        return executor.submit(_run_parcel, parcel.key, contents, item, threads_each)

    # `Executor.map` cannot submit an item again, and Dask's takes every item at once.
    pending: deque[tuple[Item, Future[Any]]] = deque()
    items = iter(items)
    try:
        while True:
            pending.extend((item, submit(item)) for item in islice(items, in_flight - len(pending)))
            if not pending:
                return
            item, future = pending.popleft()
            result = future.result()
            if result is _Reply.PARCEL_UNKNOWN:
                # A task cannot choose its worker, so several copies go out for one to reach the newcomer.
                copies = in_flight
                result = submit(item).result()
            yield result
    finally:
        for _, future in pending:
            future.cancel()


class Parcel:
    """A pickled function, and the key by which a worker that has opened it knows it."""

    def __init__(self, work: Work[Any, Any]) -> None:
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


def _run_parcel(key: str, contents: bytes | None, item: object, threads: int) -> object:
    work = open_parcel(key, contents)
    return _Reply.PARCEL_UNKNOWN if work is None else work(item, threads)
