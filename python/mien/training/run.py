"""What every training run has: a seed, threads, progress and a checkpoint."""

import hashlib
import json
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from mien._base.files import PathLike, check_can_write, locked, write_bytes
from mien._base.model import CHECKPOINT_KIND, Arrays, kind_of, naming, pack, read_card
from mien._base.workers import stream_on_threads, thread_count
from mien._engine import Container
from mien.errors import DatasetError, ImageError, ModelError
from mien.formats.labels.problems import MOST_LISTED
from mien.training.progress import Callback, Reporter


@dataclass
class Run:
    seed: int
    threads: int
    report: Reporter
    checkpoint: Path | None
    fingerprint: str = ""
    """A digest of the seed, the settings and the data, which `restore` sets."""

    def random(self, *purpose: int) -> np.random.Generator:
        """Each purpose has a stream of its own, so a resumed run draws what the first one would have."""
        return np.random.default_rng([self.seed, len(purpose), *purpose])

    def load[T, U](self, task: str, work: Callable[[T], U], items: Sequence[T]) -> list[U]:
        """Map over images, and report all that cannot be decoded at once."""

        def attempt(item: T, _threads: int) -> U | Exception:
            try:
                return work(item)
            except (ImageError, OSError) as error:
                return error

        results: list[Any] = []
        for result in stream_on_threads(attempt, items, self.threads, in_flight=len(items)):
            results.append(result)
            self.report.advance(task, len(results), len(items))
        if problems := [str(result) for result in results if isinstance(result, Exception)]:
            heading = f"{len(problems)} image(s) cannot be read:"
            raise DatasetError("\n  ".join([heading, *problems[:MOST_LISTED]]))
        return results

    def restore(self, settings: dict[str, Any], data: Iterable[NDArray[Any]]) -> Arrays | None:
        """Return what `save` last stored for these settings and data, if anything."""
        if self.checkpoint is None:
            return None
        digest = hashlib.sha256(json.dumps([self.seed, settings], sort_keys=True).encode())
        for array in data:
            digest.update(array.tobytes())
        self.fingerprint = digest.hexdigest()
        if not self.checkpoint.exists():
            return None
        with naming(self.checkpoint):
            container = Container.read(self.checkpoint)
            if kind_of(container) != CHECKPOINT_KIND:
                raise ModelError("not a checkpoint")
            if read_card(container).get("fingerprint") != self.fingerprint:
                raise ModelError(
                    "was made with other data, settings or seed; restore those, or delete it to start again"
                )
        return container.arrays()

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Blame the checkpoint for arrays that are missing or do not fit."""
        try:
            yield
        except (KeyError, ValueError) as error:
            raise ModelError(f"{self.checkpoint}: the checkpoint is damaged: {error}") from None

    def save(self, arrays: Arrays) -> None:
        if self.checkpoint is not None:
            container = pack(CHECKPOINT_KIND, {"fingerprint": self.fingerprint}, arrays)
            write_bytes(self.checkpoint, container.bytes().data)


@contextmanager
def running(
    seed: int,
    threads: int | None,
    progress: bool,
    callback: Callback | None,
    checkpoint: PathLike | None,
    resume: bool,
) -> Iterator[Run]:
    if operator.index(seed) < 0:
        raise ValueError(f"seed must be 0 or more, got {seed}")
    if resume and checkpoint is None:
        raise ValueError("resume needs a checkpoint path")
    with ExitStack() as stack:
        if checkpoint is not None:
            check_can_write(checkpoint)
            stack.enter_context(locked(checkpoint))
            if Path(checkpoint).exists() and not resume:
                raise FileExistsError(
                    f"{checkpoint}: holds an earlier run; resume it (--resume), or delete it to start again"
                )
        # With more threads, BLAS would add in an order that depends on their number, and compete with the engine.
        stack.enter_context(threadpool_limits(1, "blas"))
        report = Reporter(progress, callback)
        stack.enter_context(report.bars)
        yield Run(int(seed), thread_count(threads), report, None if checkpoint is None else Path(checkpoint))
