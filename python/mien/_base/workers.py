"""Mapping a function over items on threads.

Results come in the items' order. A thread takes a whole item, so that one's decoding overlaps another's detection.
"""

import operator
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from itertools import chain, islice, repeat
lazy from concurrent.futures import Executor, ThreadPoolExecutor

type Work[Item, Result] = Callable[[Item, int], Result]
"""Takes an item and the number of threads that it may use."""

# This many keep the workers busy while the first item in line is slow.
ITEMS_AHEAD_PER_WORKER = 4
_MOST_THREADS = 1024


def thread_count(threads: int | None) -> int:
    """Return ``threads``, or for None the number of cores that this process may use."""
    if threads is None:
        return os.process_cpu_count() or 1
    if operator.index(threads) < 1:
        raise ValueError(f"threads must be at least 1, or None for all cores, got {threads}")
    return min(threads, _MOST_THREADS)


def map_on_threads[Item, Result](
    work: Work[Item, Result], items: Sequence[Item], threads: int | None
) -> list[Result]:
    return list(stream_on_threads(work, items, threads, in_flight=len(items)))


def stream_on_threads[Item, Result](
    work: Work[Item, Result], items: Iterable[Item], threads: int | None, in_flight: int | None = None
) -> Generator[Result]:
    """Yield the results, and take at most ``in_flight`` items ahead, so that memory stays flat."""
    total, items = thread_count(threads), iter(items)
    in_flight = in_flight or ITEMS_AHEAD_PER_WORKER * total
    first = list(islice(items, min(total, in_flight)))
    items = chain(first, items)
    if len(first) <= 1:
        yield from map(work, items, repeat(total))
        return
    with ThreadPoolExecutor(len(first)) as pool:
        yield from stream_on_pool(work, items, pool, total // len(first), in_flight)


def stream_on_pool[Item, Result](
    work: Work[Item, Result], items: Iterable[Item], pool: Executor, threads_each: int, in_flight: int
) -> Generator[Result]:
    """As `stream_on_threads`, on the caller's threads."""
    # The item whose result is awaited has left the buffer, but is still in flight.
    yield from pool.map(work, items, repeat(threads_each), buffersize=max(in_flight - 1, 1))
