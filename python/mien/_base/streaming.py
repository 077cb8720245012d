"""Mapping a function over a stream of items, on threads or in other processes.

Results come in the items' order, and only a few items are taken ahead, so memory does not grow with their number.
"""

import hashlib
import pickle
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from enum import Enum
from itertools import chain, islice
from typing import Any, TypeVar

from mien._base.workers import thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")
type Work[Item, Result] = Callable[[Item, int], Result]
"""Takes an item and the number of threads that it may use."""

# Enough to keep the workers busy while the first in line is slow.
ITEMS_AHEAD_PER_WORKER = 4


def stream_on_threads[Item, Result](
    work: Work[Item, Result], items: Iterable[Item], threads: int | None, in_flight: int | None = None
) -> Generator[Result]:
    """A thread takes a whole item, so that one's decoding overlaps another's detection."""
    total, items = thread_count(threads), iter(items)
    first = list(islice(items, min(total, in_flight or total)))
    if not first:
        return
    with ThreadPoolExecutor(len(first)) as pool:
        in_flight = in_flight or ITEMS_AHEAD_PER_WORKER * total
        yield from stream_on_executor(work, chain(first, items), pool, total // len(first), in_flight)


def stream_on_executor[Item, Result](
    work: Work[Item, Result],
    items: Iterable[Item],
    executor: Executor,
    threads_each: int,
    in_flight: int | None,
) -> Generator[Result]:
    in_flight = in_flight or ITEMS_AHEAD_PER_WORKER * thread_count(None)
    if not isinstance(executor, ThreadPoolExecutor):
        yield from stream_parcel(Parcel(work), items, executor, threads_each, in_flight, copies=in_flight)
        return
    submitted = _submit_ahead(lambda item: executor.submit(work, item, threads_each), items, in_flight)
    with closing(submitted):
        for _, future in submitted:
            yield future.result()


def stream_parcel[Item](
    parcel: Parcel, items: Iterable[Item], executor: Executor, threads_each: int, in_flight: int, copies: int
) -> Generator[Any]:
    """A parcel may hold large models, so only the first ``copies`` tasks carry it, unless a worker lacks it."""

    def submit(item: Item) -> Future[Any]:
        nonlocal copies
        contents = parcel.contents if copies > 0 else None
        copies -= 1
        return executor.submit(_run_parcel, parcel.key, contents, item, threads_each)

    with closing(_submit_ahead(submit, items, in_flight)) as submitted:
        for item, future in submitted:
            result = future.result()
            if result is _Reply.PARCEL_UNKNOWN:
                # There is no choosing a worker, so several copies go out, for one to reach the newcomer.
                copies = in_flight
                result = submit(item).result()
            yield result


def _submit_ahead[Item, Result](
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], in_flight: int
) -> Generator[tuple[Item, Future[Result]]]:
    pending: deque[tuple[Item, Future[Result]]] = deque()
    try:
        for item in items:
            pending.append((item, submit(item)))
            if len(pending) >= in_flight:
                yield pending.popleft()
        while pending:
            yield pending.popleft()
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
