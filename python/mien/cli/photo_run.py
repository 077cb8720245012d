"""A run of ``mien detect`` over photos: list them, work through those that are left, and write the results."""

import hashlib
import os
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mien import __version__
from mien.batches import FILE_ERRORS, as_seen_from, without_frames
from mien.cli.ledger import Ledger, Task, open_ledger
from mien.cli.messages import report, show_notices
from mien.cli.outputs import check_not_input
from mien.cli.pictures import Pictures, Stems, source_id
from mien.cli.progress import Progress
from mien.cli.records import Record, json_line, write_records
from mien.finder import Finder
from mien.images import as_pixels
from mien.inputs import expand
from mien.streaming import stream_on_threads

Done = tuple[Task, Record | Exception]


@dataclass(frozen=True)
class PhotoJob:
    """What is done to each photo, here or on a worker."""

    finder: Finder
    pictures: Pictures
    working_folder: Path

    def __call__(self, task: Task, threads: int) -> Done:
        try:
            path = as_seen_from(self.working_folder, task.path)
            faces = self.finder.find(path, threads)
            # The finder may have decoded less. Giving it these pixels would make results depend on --draw.
            needs_pixels = self.pictures.draw or (self.pictures.crop and len(faces))
            pixels = as_pixels(path) if needs_pixels else None
        except FILE_ERRORS as error:
            return task, without_frames(error)
        has_boxes = bool(self.finder.detector)
        saved = self.pictures.save(pixels, faces, has_boxes, task.stem, source_id(task.real_path))
        return task, Record(task.path, faces, saved)

    def digest(self) -> str:
        """Equal for jobs that give the same results."""
        detector, landmarker, *options = self.finder
        digest = hashlib.sha256(ascii((__version__, options, self.pictures)).encode())
        for model in (detector, landmarker):
            digest.update(model.to_bytes() if model else b"none")
        return digest.hexdigest()


def run(
    job: PhotoJob, inputs: Iterable[str], output: Path | None, scheduler: str | None, threads: int | None
) -> bool:
    """Return whether every input could be read."""
    with open_ledger(output) as ledger:
        # Listing comes first: it gives the total, and no output of this run can be among the inputs.
        all_listed = _list_inputs(inputs, job.pictures, output, ledger)
        if output and ledger.keep_results_of(job.digest()):
            show_notices([f"the unfinished run for {output} had other settings, so this one starts over"])
        total, finished = ledger.counts()
        if finished:
            show_notices([f"resuming: {finished:,} of {total:,} images are done"])
        progress = Progress(total, finished)
        try:
            with closing(_work_through(job, ledger.unfinished(), scheduler, threads)) as results:
                for task, result in results:
                    if isinstance(result, Exception):
                        progress.clear()
                        report(result)
                    elif output:
                        ledger.finish(task, result)
                    else:
                        progress.make_room_for_stdout()
                        print(json_line(result, job.finder), flush=True)
                    progress.advance(failed=isinstance(result, Exception))
        except BaseException:
            progress.clear()
            if output and ledger.has_results():
                show_notices([f"{output} is not finished; run the same command to go on"])
            raise
        progress.finish()
        if output and progress.failed < total:
            show_notices(write_records(ledger, job.finder, output))
    return all_listed and not progress.failed


def _work_through(
    job: PhotoJob, tasks: Iterable[Task], scheduler: str | None, threads: int | None
) -> Generator[Done, None, None]:
    if scheduler is None:
        return stream_on_threads(job, tasks, threads)
    from mien.cluster import stream_on_cluster

    return stream_on_cluster(job, tasks, scheduler, threads or 1)


def _list_inputs(inputs: Iterable[str], pictures: Pictures, output: Path | None, ledger: Ledger) -> bool:
    """Fill the ledger, and return whether every folder could be read."""
    all_listed, skipped = True, 0
    existing_output = output if output and output.exists() else None
    real_folder = lru_cache(maxsize=1)(os.path.realpath)

    def on_error(error: OSError) -> None:
        nonlocal all_listed
        all_listed = False
        report(error)

    with closing(Stems(pictures)) as stems:
        for path in (path for source in inputs for path in expand(source, on_error=on_error)):
            if existing_output:
                check_not_input(existing_output, path)
            real_path = Path(real_folder(path.parent), path.name)
            if pictures and pictures.is_output(real_path):
                skipped += 1
                continue
            ledger.add(Task(path, real_path, stems.choose(path, source_id(real_path)) if pictures else ""))
    if skipped and not ledger.counts()[0]:
        raise ValueError(
            "every input is a picture from an earlier run; choose another folder for the new ones"
        )
    if skipped:
        show_notices([f"skipped {skipped:,} picture(s) that an earlier run made"])
    return all_listed
