"""The photos and videos that a run of ``mien detect`` takes, and what it says of the files that it leaves."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from mien._base.extras import MissingExtraError
from mien.cli.detect_job import Job
from mien.cli.ledger import Ledger, Task
from mien.cli.messages import report, show_notices
from mien.cli.records import ResultsFile
from mien.errors import DatasetError
from mien.imaging.images import IMAGE_SUFFIXES
from mien.imaging.inputs import expand
from mien.video import VIDEO_SUFFIXES, is_video, require_pyav
lazy from mien.formats.labels import WRITABLE_SUFFIXES

_MOST_SUFFIXES_SHOWN = 6


class Listing(NamedTuple):
    is_whole: bool
    """False if a folder could not be read, or the output cannot hold a file's name."""
    has_videos: bool


def named_files(
    inputs: Iterable[str],
    on_error: Callable[[OSError], None] = lambda _: None,
    on_skip: Callable[[Path], None] | None = None,
) -> Iterator[Path]:
    for each in inputs:
        yield from expand(each, IMAGE_SUFFIXES | VIDEO_SUFFIXES, on_error, on_skip)


def list_inputs(inputs: list[str], job: Job, output: ResultsFile | None, ledger: Ledger) -> Listing:
    """Fill the ledger."""
    is_whole, has_videos, earlier_pictures, skipped_videos = True, False, 0, 0
    other_suffixes: Counter[str] = Counter()
    objection = cache(partial(_objection_to_videos, job, output))
    real_folder = lru_cache(maxsize=1)(os.path.realpath)
    named_outright = set(map(Path, inputs))

    def fail(error: Exception) -> None:
        nonlocal is_whole
        is_whole = False
        report(error)

    for path in named_files(inputs, fail, lambda other: other_suffixes.update([other.suffix.lower()])):
        real_path = Path(real_folder(path.parent), path.name)
        if job.pictures and job.pictures.is_output(real_path):
            earlier_pictures += 1
        elif is_video(path) and objection():
            # One clip among the photos of a folder must not stand in their way.
            if path in named_outright:
                raise ValueError(f"{path}: {objection()}")
            skipped_videos += 1
        else:
            try:
                _check_is_not_labels(path)
                if output:
                    output.check_holds(path)
            except DatasetError as error:
                fail(error)
            else:
                has_videos |= is_video(path)
                ledger.add(Task(path, real_path))
    is_empty = not any(ledger.counts())
    if other_suffixes:
        show_notices([_about_other_files(other_suffixes)])
    if skipped_videos:
        if is_empty and is_whole:
            raise ValueError(f"every input is a video, and {objection()}")
        show_notices([f"skipped {skipped_videos:,} video(s): {objection()}"])
    if earlier_pictures:
        if is_empty and is_whole:
            raise ValueError(
                "every input is a picture from an earlier run; choose another folder for the new ones"
            )
        show_notices([f"skipped {earlier_pictures:,} picture(s) that an earlier run made"])
    return Listing(is_whole, has_videos)


def _check_is_not_labels(path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in IMAGE_SUFFIXES and not is_video(path) and suffix in WRITABLE_SUFFIXES:
        raise DatasetError(
            f"{path}: is a label file, and the inputs are photos and videos; "
            f"name its images or their folder, and write the results with -o NEW{suffix}"
        )


def _about_other_files(suffixes: Counter[str]) -> str:
    kinds = [f"{count:,} {suffix or 'without a suffix'}" for suffix, count in suffixes.most_common()]
    if len(kinds) > _MOST_SUFFIXES_SHOWN:
        kinds[_MOST_SUFFIXES_SHOWN:] = ["..."]
    return f"skipped {suffixes.total():,} file(s) in no known image or video format: {', '.join(kinds)}"


def _objection_to_videos(job: Job, output: ResultsFile | None) -> str | None:
    if output and not output.holds_frames:
        return f"a {output.path.suffix} file cannot hold the frames of a video; write to a .jsonl file"
    if job.pictures.crop:
        return "--crop is for photos; for a video, use mien.align_faces on the frames that you want"
    if job.scheduler:
        return "--scheduler is for photos; a video's frames are tracked in order, on this machine"
    try:
        require_pyav()
    except MissingExtraError as error:
        return str(error)
    return None
