"""A run of ``mien detect``: list the inputs, work through those that are left, and write the results."""

import os
from collections.abc import Iterable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import groupby
from pathlib import Path

from mien._base.extras import MissingExtraError
from mien._base.workers import stream_on_threads
from mien.cli.detect_job import Job
from mien.cli.ledger import Ledger, Task, open_ledger
from mien.cli.messages import report, show_notices
from mien.cli.outputs import check_not_input
from mien.cli.pictures import Pictures, Stems, source_id
from mien.cli.progress import Progress
from mien.cli.records import Record, holds_frames, json_line, write_records
from mien.imaging.images import IMAGE_SUFFIXES
from mien.imaging.inputs import expand
from mien.video import VIDEO_SUFFIXES, is_video, require_pyav
lazy from mien._base.cluster import stream_on_cluster


def run(
    job: Job, inputs: Iterable[str], output: Path | None, scheduler: str | None, threads: int | None
) -> bool:
    """Return whether every input could be read."""
    with open_ledger(output) as ledger:
        # Listing comes first: it gives the total, and no output of this run can be among the inputs.
        all_listed, has_videos = _list_inputs(inputs, job.pictures, output, scheduler, ledger)
        if output and ledger.keep_results_of(job.digest()):
            show_notices([f"the unfinished run for {output} had other settings, so this one starts over"])
        total, finished = ledger.counts()
        noun = "files" if has_videos else "images"
        if finished:
            show_notices([f"resuming: {finished:,} of {total:,} {noun} are done"])
        progress = Progress(total, finished, noun)
        try:
            work = _Work(job, ledger if output else None, progress, scheduler, threads)
            for are_videos, tasks in groupby(ledger.unfinished(), lambda task: is_video(task.path)):
                (work.do_videos if are_videos else work.do_photos)(tasks)
        except BaseException:
            progress.clear()
            if output and ledger.has_results():
                show_notices([f"{output} is not finished; run the same command to go on"])
            raise
        progress.finish()
        if output and any(True for _ in ledger):
            show_notices(write_records(ledger, job.finder, output))
    return all_listed and not progress.failed


@dataclass(frozen=True)
class _Work:
    job: Job
    ledger: Ledger | None
    """Without one, results go to stdout."""
    progress: Progress
    scheduler: str | None
    threads: int | None

    def do_photos(self, tasks: Iterable[Task]) -> None:
        if self.scheduler is None:
            results = stream_on_threads(self.job.do_photo, tasks, self.threads)
        else:
            results = stream_on_cluster(self.job.do_photo, tasks, self.scheduler, self.threads or 1)
        with closing(results):
            for task, result in results:
                self._do(task, [result])

    def do_videos(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            with closing(self.job.do_video(task, self.threads)) as results:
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


def _objection_to_videos(pictures: Pictures, output: Path | None, scheduler: str | None) -> str | None:
    if output and not holds_frames(output):
        return f"a {output.suffix} file cannot hold the frames of a video; write to a .jsonl file"
    if pictures.crop:
        return "--crop is for photos; for a video, use mien.align_faces on the frames that you want"
    if scheduler:
        return "--scheduler is for photos; a video's frames are tracked in order, on this machine"
    try:
        require_pyav()
    except MissingExtraError as error:
        return str(error)
    return None


def _list_inputs(
    inputs: Iterable[str], pictures: Pictures, output: Path | None, scheduler: str | None, ledger: Ledger
) -> tuple[bool, bool]:
    """Fill the ledger, and return whether every folder could be read, and whether there are videos."""
    all_listed, has_videos, skipped, skipped_videos = True, False, 0, 0
    objection = cache(partial(_objection_to_videos, pictures, output, scheduler))
    existing_output = output if output and output.exists() else None
    real_folder = lru_cache(maxsize=1)(os.path.realpath)

    def on_error(error: OSError) -> None:
        nonlocal all_listed
        all_listed = False
        report(error)

    with closing(Stems(pictures)) as stems:
        suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES
        for source, path in ((each, path) for each in inputs for path in expand(each, suffixes, on_error)):
            if existing_output:
                check_not_input(existing_output, path)
            real_path = Path(real_folder(path.parent), path.name)
            if pictures and pictures.is_output(real_path):
                skipped += 1
                continue
            if is_video(path) and objection():
                # One clip among the photos of a folder must not stand in their way.
                if path == Path(source):
                    raise ValueError(f"{path}: {objection()}")
                skipped_videos += 1
                continue
            has_videos |= is_video(path)
            ledger.add(Task(path, real_path, stems.choose(path, source_id(real_path)) if pictures else ""))
    if skipped_videos and not ledger.counts()[0]:
        raise ValueError(f"every input is a video, and {objection()}")
    if skipped_videos:
        show_notices([f"skipped {skipped_videos:,} video(s): {objection()}"])
    if skipped and not ledger.counts()[0]:
        raise ValueError(
            "every input is a picture from an earlier run; choose another folder for the new ones"
        )
    if skipped:
        show_notices([f"skipped {skipped:,} picture(s) that an earlier run made"])
    return all_listed, has_videos
