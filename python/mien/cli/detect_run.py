"""A run of ``mien detect``: list the inputs, work through those that are left, and write the results."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from itertools import groupby
lazy import logging

from mien._base.workers import stream_on_threads
from mien.cli.detect_inputs import list_inputs
from mien.cli.detect_job import Job
from mien.cli.gallery import Stems
from mien.cli.ledger import Ledger, Task, open_ledger
from mien.cli.messages import report, show_notices
from mien.cli.pictures import GALLERY, Pictures, source_at
from mien.cli.progress import Progress
from mien.cli.records import Record, ResultsFile, json_line
from mien.video import is_video
lazy from mien._base.cluster import stream_on_cluster


def run(job: Job, inputs: list[str], output: ResultsFile | None, check_output: Callable[[], None]) -> bool:
    """Return whether every input was done. ``check_output`` is called just before the output is written."""
    with open_ledger(output.path if output else None) as ledger:
        # Listing comes first: it gives the total, and no output of this run can be among the inputs.
        listing = list_inputs(inputs, job, output, ledger)
        if output and ledger.keep_results_of(job.digest()):
            show_notices(
                [f"the unfinished run for {output.path} had other settings, so this one starts over"]
            )
        if job.pictures:
            ledger.keep_finished_if(job.pictures.are_all_there)
        total, finished = ledger.counts()
        noun = "files" if listing.has_videos else "images"
        if finished:
            show_notices([f"resuming: {finished:,} of {total:,} {noun} are done"])
        progress = Progress(total, finished, noun)
        work = _Work(job, ledger if output else None, progress)
        try:
            left = _with_stems(ledger.unfinished(), job.pictures) if job.pictures else ledger.unfinished()
            for are_videos, tasks in groupby(left, lambda task: is_video(task.path)):
                (work.do_videos if are_videos else work.do_photos)(tasks)
            progress.finish()
            if output and any(True for _ in ledger):
                check_output()
                show_notices(output.write(ledger))
        except BaseException:
            progress.clear()
            if output and ledger.has_results():
                show_notices([f"{output.path} is not finished; run the same command to go on"])
            raise
    return listing.is_whole and not progress.failed


def _with_stems(tasks: Iterable[Task], pictures: Pictures) -> Iterator[Task]:
    with closing(Stems(GALLERY, pictures.first_files())) as stems:
        for task in tasks:
            source = source_at(task.real_path)
            yield task._replace(stem=stems.choose(task.path.stem, source), source=source)


@dataclass(frozen=True)
class _Work:
    job: Job
    ledger: Ledger | None
    """Without one, results go to stdout."""
    progress: Progress

    def do_photos(self, tasks: Iterable[Task]) -> None:
        if self.job.scheduler is None:
            results = stream_on_threads(self.job.do_photo, tasks, self.job.threads)
        else:
            # When a scheduler is lost, these log a traceback for each task. One error says it all.
            for library in ("distributed.client", "tornado.application", "asyncio"):
                logging.getLogger(library).disabled = True
            results = stream_on_cluster(self.job.do_photo, tasks, self.job.scheduler, self.job.threads or 1)
        with closing(results):
            for task, outcomes in results:
                self._do(task, outcomes)

    def do_videos(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            with closing(self.job.do_video(task)) as results:
                self._do(task, results)

    def _do(self, task: Task, results: Iterable[Record | Exception]) -> None:
        failed = False
        with self.ledger.attempt(task) if self.ledger else nullcontext():
            for result in results:
                if isinstance(result, Exception):
                    failed = True
                    self.progress.clear()
                    report(result)
                    continue
                if self.ledger:
                    self.ledger.add_record(task, result)
                else:
                    self.progress.make_room_for_stdout()
                    print(json_line(result, self.job.finder), flush=True)
                if result.moment:
                    self.progress.show_frame(result.moment["frame"])
            if self.ledger and not failed:
                self.ledger.finish(task)
        self.progress.advance(failed=failed)
