"""Running work on threads."""

import operator
import os
from collections.abc import Callable, Sequence
lazy from concurrent.futures import ThreadPoolExecutor

_MOST = 1024


def thread_count(threads: int | None) -> int:
    """Return ``threads``, or for None the number of cores that this process may use."""
    if threads is None:
        return os.process_cpu_count() or 1
    if operator.index(threads) < 1:
        raise ValueError(f"threads must be at least 1, or None for all cores, got {threads}")
    return min(threads, _MOST)


def map_on_threads[Item, Result](
    work: Callable[[Item, int], Result],
    items: Sequence[Item],
    threads: int | None,
    on_done: Callable[[int], None] | None = None,
) -> list[Result]:
    """Return ``work(item, threads_each)`` for each item, in order. ``on_done`` hears how many are done.

    A thread takes a whole item, so that decoding runs in parallel too and few images are in memory.
    """
    total = thread_count(threads)
    workers = max(1, min(total, len(items)))
    results = []
    with ThreadPoolExecutor(workers) as pool:
        for result in pool.map(lambda item: work(item, total // workers), items):
            results.append(result)
            if on_done:
                on_done(len(results))
    return results
