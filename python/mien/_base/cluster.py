"""Mapping a function over a stream of items on a Dask cluster.

Dask's blocking calls wait for ever on a scheduler that has gone silent. So each request here is a future, and
whoever waits for one also asks the scheduler for signs of life.
"""

import asyncio
import threading
from collections.abc import Generator, Iterable
from concurrent import futures
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import uuid4

from mien._base.extras import import_extra
from mien._base.streaming import Parcel, check_is_not_ours, installation, open_parcel, stream_parcel
from mien._base.workers import ITEMS_AHEAD_PER_WORKER, Work

distributed: Any = import_extra("distributed", "dask", "running on a cluster")

# A cluster that is still starting, or that grows with its load, needs tasks before it has workers.
_LEAST_IN_FLIGHT = 64
_SECONDS_BETWEEN_PINGS = 1
_SECONDS_TO_ANSWER = 15
_SECONDS_TO_CLOSE = 2


class _LostSchedulerError(Exception):
    pass


class _Delivery(distributed.WorkerPlugin):  # type: ignore[misc]
    """The scheduler hands a plugin to each worker once, also to one that joins later."""

    def __init__(self, parcel: Parcel) -> None:
        self._parcel = parcel

    def setup(self, worker: Any) -> None:
        # An error here would stop a worker that others use, so one that differs is refused by its first task.
        if installation() == self._parcel.sender:
            open_parcel(self._parcel.key, self._parcel.contents)


def stream_on_cluster[Item, Result](
    work: Work[Item, Result], items: Iterable[Item], address: str, threads_each: int = 1
) -> Generator[Result]:
    """As `stream_on_executor`, on the scheduler at ``address``. Dask reruns the tasks of a worker that dies."""
    parcel, name = Parcel(work), f"mien-{uuid4().hex}"
    client = _connect(address)
    wait, start = (
        partial(_wait, client),
        partial(asyncio.run_coroutine_threadsafe, loop=client.loop.asyncio_loop),
    )
    try:
        in_flight = max(
            ITEMS_AHEAD_PER_WORKER * wait(start(_deliver(client, parcel, name))), _LEAST_IN_FLIGHT
        )
        yield from stream_parcel(
            parcel, items, client.get_executor(pure=False), threads_each, in_flight, 0, wait
        )
    except distributed.KilledWorker as error:
        raise OSError(f"{address}: {error}") from error
    except Exception as error:
        check_is_not_ours(error)
        if isinstance(error, _LostSchedulerError) or client.status != "running":
            raise ConnectionError(
                f"{address}: the scheduler is lost: it has stopped, or does not answer"
            ) from error
        raise
    finally:
        with suppress(Exception):
            client.sync(
                client.scheduler.unregister_worker_plugin, name=name, callback_timeout=_SECONDS_TO_CLOSE
            )
        with suppress(OSError):
            client.close(timeout=_SECONDS_TO_CLOSE)


def _connect(address: str) -> Any:
    # A client that is given a malformed address takes a minute to close.
    try:
        distributed.comm.addressing.resolve_address(address)
    except (ValueError, OSError) as error:
        raise ValueError(f"{address}: expected a scheduler's address, as tcp://HOST:PORT: {error}") from None
    connected: futures.Future[Any] = futures.Future()

    def connect() -> None:
        try:
            connected.set_result(
                distributed.Client(address, timeout=_SECONDS_TO_ANSWER, set_as_default=False)
            )
        except Exception as error:
            connected.set_exception(error)

    # The client's own timeout does not cover a scheduler that takes the connection and then says nothing.
    threading.Thread(target=connect, daemon=True).start()
    try:
        return connected.result(_SECONDS_TO_ANSWER)
    except OSError as error:
        raise ConnectionError(f"{address}: no scheduler answers") from error


async def _deliver(client: Any, parcel: Parcel, name: str) -> int:
    """Check the workers that are there, send them the parcel, and return how many threads they have."""
    for worker, theirs in (await client.run(installation, on_error="return")).items():
        if not isinstance(theirs, Exception):
            parcel.sender.check_same(theirs, f"the worker {worker}")
    await client.register_plugin(_Delivery(parcel), name=name)
    return sum((await client.nthreads()).values())


def _wait[Result](client: Any, future: futures.Future[Result]) -> Result:
    while not futures.wait([future], _SECONDS_BETWEEN_PINGS).done:
        try:
            client.sync(client.scheduler.identity, n_workers=0, callback_timeout=_SECONDS_TO_ANSWER)
        except (OSError, RuntimeError) as error:
            raise _LostSchedulerError from error
    # Dask cancels every task when its connection closes.
    if future.cancelled() or isinstance(future.exception(), distributed.comm.CommClosedError):
        raise _LostSchedulerError
    return future.result()
