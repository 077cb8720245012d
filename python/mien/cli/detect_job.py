"""What ``mien detect`` does to one photo or video."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path
lazy import hashlib

from mien import __version__
from mien.cli.ledger import Task
from mien.cli.pictures import Pictures, source_id
from mien.cli.records import Record
from mien.finding.batches import FILE_ERRORS, as_seen_from, without_frames
from mien.finding.finder import Finder
from mien.imaging.images import as_pixels
lazy from mien.finding.tracking.tracker import Tracker
lazy from mien.video.reading import read_frames

type Done = tuple[Task, Record | Exception]


@dataclass(frozen=True)
class Job:
    """Models and options. Photos may be done on a worker, which is sent a copy."""

    finder: Finder
    pictures: Pictures
    working_folder: Path
    scan_every: int

    def do_photo(self, task: Task, threads: int) -> Done:
        try:
            path = as_seen_from(self.working_folder, task.path)
            faces = self.finder.find(path, threads)
            # The finder may have decoded less. Giving it these pixels would make results depend on --draw.
            needs_pixels = self.pictures.draw or (self.pictures.crop and len(faces))
            pixels = as_pixels(path) if needs_pixels else None
        except FILE_ERRORS as error:
            return task, without_frames(error)
        has_boxes = bool(self.finder.detector)
        source = source_id(task.real_path) if self.pictures else ""
        saved = self.pictures.save(pixels, faces, has_boxes, task.stem, source)
        return task, Record(task.path, faces, saved, {})

    def do_video(self, task: Task, threads: int | None) -> Generator[Record | Exception]:
        """Yield a record for each frame that can be read, and then any error in reading."""
        tracker = Tracker._of(self.finder, self.scan_every, threads)
        drawing = self.pictures.video(bool(self.finder.detector), task.stem, source_id(task.real_path))
        with closing(read_frames(task.path, threads)) as frames, drawing as save:
            for number in count():
                try:
                    frame = next(frames)
                except StopIteration:
                    return
                except FILE_ERRORS as error:
                    yield error
                    return
                faces = tracker.update(frame.pixels)
                moment = {"frame": number, "time": round(frame.time, 6), "ids": faces.ids.tolist()}
                yield Record(task.path, faces, save(frame, faces), moment)

    def digest(self) -> str:
        """Equal for jobs that give the same results."""
        detector, landmarker, *options = self.finder
        digest = hashlib.sha256(ascii((__version__, options, self.pictures, self.scan_every)).encode())
        for model in (detector, landmarker):
            digest.update(model.to_bytes() if model else b"none")
        return digest.hexdigest()
