"""What ``mien detect`` does to one photo or video."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path
lazy import hashlib

from mien import __version__
from mien.cli.ledger import Task
from mien.cli.messages import picture_error
from mien.cli.pictures import Names, Pictures
from mien.cli.records import Record
from mien.finding.batches import FILE_ERRORS, faces_or_error
from mien.finding.finder import Finder
lazy from mien.finding.tracking.tracker import FinderTracker
lazy from mien.video.reading import Frame, read_shown

type Done = tuple[Task, list[Record | Exception]]


@dataclass(frozen=True)
class Job:
    """Models and options. Photos may be done on a worker, which is sent a copy."""

    finder: Finder
    pictures: Pictures
    working_folder: Path
    scan_every: int
    scheduler: str | None
    threads: int | None

    def do_photo(self, task: Task, threads: int) -> Done:
        """A photo whose picture fails has both its record and an error."""
        faces = faces_or_error(self.finder, self.working_folder, task.path, threads)
        if isinstance(faces, Exception):
            return task, [faces]
        names: Names = {}
        record = Record(task.path, faces, names, {})
        try:
            if task.source:
                self.pictures.save(faces, bool(self.finder.detector), task.stem, task.source, names)
        except (ValueError, OSError) as error:
            return task, [record, picture_error(task.path, error)]
        return task, [record]

    def do_video(self, task: Task) -> Generator[Record | Exception]:
        """Yield a record for each frame that can be read, and then any error."""
        tracker = FinderTracker(self.finder, self.scan_every, self.threads)
        drawing = self.pictures.video(bool(self.finder.detector), task.stem, task.source)
        frames = read_shown(task.path, self.threads, self.finder.takes_planes())
        try:
            with closing(frames), drawing as save:
                for number in count():
                    try:
                        frame = next(frames)
                        faces = tracker._update(frame.image)
                    except StopIteration:
                        return
                    except FILE_ERRORS as error:
                        yield error
                        return
                    moment = {"frame": number, "time": round(frame.time, 6), "ids": faces.ids.tolist()}
                    # The tracker gets the same image with --draw, so that its results do not depend on that.
                    names = save(Frame(frame.rgb(), frame.time), faces) if self.pictures.draw else {}
                    yield Record(task.path, faces, names, moment)
        except OSError as error:
            yield picture_error(task.path, error)

    def digest(self) -> str:
        """Equal for jobs that give the same results."""
        detector, landmarker, *options = self.finder
        digest = hashlib.sha256(ascii((__version__, options, self.pictures, self.scan_every)).encode())
        for model in (detector, landmarker):
            digest.update(model.to_bytes() if model else b"none")
        return digest.hexdigest()
