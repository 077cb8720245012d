"""Mapping a function over a stream of items on a Dask cluster."""

from collections.abc import Generator, Iterable
from typing import Any
from uuid import uuid4

from mien._base.extras import import_extra
from mien._base.streaming import Parcel, open_parcel, stream_parcel
from mien._base.workers import ITEMS_AHEAD_PER_WORKER, Work

distributed: Any = import_extra("distributed", "dask", "running on a cluster")

# A cluster that is still starting, or that grows with its load, needs tasks before it has workers.
_LEAST_IN_FLIGHT = 64


class _Delivery(distributed.WorkerPlugin):  # type: ignore[misc]
    """The scheduler hands a plugin to each worker once, also to one that joins later."""

    def __init__(self, parcel: Parcel) -> None:
        self._parcel = parcel

    def setup(self, worker: Any) -> None:
        open_parcel(self._parcel.key, self._parcel.contents)


def stream_on_cluster[Item, Result](
    work: Work[Item, Result], items: Iterable[Item], address: str, threads_each: int = 1
) -> Generator[Result]:
    """As `stream_on_executor`, on the scheduler at ``address``. Dask reruns the tasks of a worker that dies."""
    # A client that is given a malformed address takes a minute to close.
    try:
        distributed.comm.addressing.resolve_address(address)
    except (ValueError, OSError) as error:
        raise ValueError(f"{address}: expected a scheduler's address, as tcp://HOST:PORT: {error}") from None
    parcel, name = Parcel(work), f"mien-{uuid4().hex}"
    with distributed.Client(address, set_as_default=False) as client:
        client.register_plugin(_Delivery(parcel), name=name)
        try:
            in_flight = max(ITEMS_AHEAD_PER_WORKER * sum(client.nthreads().values()), _LEAST_IN_FLIGHT)
            executor = client.get_executor(pure=False)
            yield from stream_parcel(parcel, items, executor, threads_each, in_flight, copies=0)
        except distributed.KilledWorker as error:
            raise OSError(f"{address}: {error}") from error
        finally:
            if client.status == "running":
                client.unregister_worker_plugin(name)
