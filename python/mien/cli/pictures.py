"""The drawings and crops that ``mien detect`` saves.

Each carries a comment that tells what it was made from. So a later run can tell its own outputs, which it may
replace and must not take as inputs, from other files, which it must leave alone.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any
lazy import hashlib

lazy from PIL import Image, PngImagePlugin

from mien._base.extras import MissingExtraError
from mien._base.files import replacing
from mien.cli.outputs import folded, numbered_stem, save_jpeg
from mien.imaging.images import Pixels, as_pixels, read_comment
from mien.video import is_video
lazy from mien.faces.alignment import align_faces
lazy from mien.finding.results import Faces, TrackedFaces
lazy from mien.imaging.drawing import draw
lazy from mien.video.reading import Frame
lazy from mien.video.reading import read_comment as read_video_comment
lazy from mien.video.writing import writing_video

_MARK = "mien detect "
# File names end at 255 bytes, and numbers and a suffix are still to come.
_MOST_STEM_BYTES = 220
_FOREIGN = "foreign"


@dataclass(frozen=True)
class Pictures:
    """Where to save what. A drawing is STEM.jpg or STEM.mp4, and crops are STEM_1.png and so on: none clash."""

    draw: Path | None
    crop: Path | None
    crop_size: int

    def __bool__(self) -> bool:
        return bool(self.draw or self.crop)

    def first_files(self, stem: str) -> list[Path]:
        names = ((self.draw, f"{stem}.jpg"), (self.draw, f"{stem}.mp4"), (self.crop, f"{stem}_1.png"))
        return [folder / name for folder, name in names if folder]

    def is_output(self, real_path: Path) -> bool:
        """Whether a run with these folders made this file."""
        folder = {".jpg": self.draw, ".mp4": self.draw, ".png": self.crop}.get(real_path.suffix)
        return real_path.parent == folder and _source_of(real_path) not in (None, _FOREIGN)

    def save(
        self, pixels: Pixels | None, faces: Faces, has_boxes: bool, stem: str, source: str
    ) -> dict[str, Any]:
        """Return the files' names, for the JSON line. ``pixels`` may be None if there is nothing to show."""
        saved: dict[str, Any] = {}
        if self.draw and pixels is not None:
            saved["drawing"] = f"{stem}.jpg"
            picture = draw(pixels, faces.boxes if has_boxes else None, faces.points)
            save_jpeg(picture, self.draw / saved["drawing"], comment=_MARK + source)
        if self.crop:
            crops = [] if pixels is None else list(align_faces(pixels, faces, self.crop_size))
            saved["crops"] = _save_crops(crops, self.crop, stem, source)
        return saved

    @contextmanager
    def video(
        self, has_boxes: bool, stem: str, source: str
    ) -> Iterator[Callable[[Frame, TrackedFaces], dict[str, Any]]]:
        """Yield a `save` for the frames of a video. A video without frames leaves no drawing."""
        if not self.draw:
            yield lambda *_: {}
            return
        path = self.draw / f"{stem}.mp4"
        with ExitStack() as stack:
            writer = cache(lambda: stack.enter_context(writing_video(path, _MARK + source)))

            def save(frame: Frame, faces: TrackedFaces) -> dict[str, Any]:
                picture = draw(frame.pixels, faces if has_boxes else None, faces.points)
                writer()(frame._replace(pixels=as_pixels(picture)))
                return {"drawing": path.name}

            yield save


def _save_crops(crops: list[Pixels], folder: Path, stem: str, source: str) -> list[str]:
    comment = PngImagePlugin.PngInfo()
    comment.add_text("comment", _MARK + source)
    names = []
    for number, crop in enumerate(crops, 1):
        choices = (folder / f"{numbered_stem(f'{stem}_{number}', copy)}.png" for copy in count(1))
        path = next(choice for choice in choices if _source_of(choice) in (None, source))
        with replacing(path, sole_writer=True) as scratch:
            Image.fromarray(crop).save(scratch, pnginfo=comment, compress_level=1)
        names.append(path.name)
    # An earlier run may have found more faces.
    for number in count(len(crops) + 1):
        if _source_of(stale := folder / f"{stem}_{number}.png") != source:
            break
        stale.unlink()
    return names


def source_id(real_path: Path) -> str:
    """A digest, so that a picture that is passed on does not give away the path."""
    return hashlib.sha256(os.fsencode(real_path)).hexdigest()[:24]


def _source_of(path: Path) -> str | None:
    """Return the `source_id` in a picture, `_FOREIGN` for any other file, or None if there is no file."""
    if not os.path.lexists(path):
        return None
    try:
        comment = _comment(path) if path.is_file() and not path.is_symlink() else ""
    except ValueError, OSError, MissingExtraError:
        return _FOREIGN
    return comment.removeprefix(_MARK) if comment.startswith(_MARK) else _FOREIGN


def _comment(path: Path) -> str:
    return read_video_comment(path) if is_video(path) else read_comment(path)


class Stems:
    """Gives each input the stem of its pictures: its own if that is free, else that with a number."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures = pictures
        # A database without a name spills to a temporary file, so memory does not grow with the inputs.
        self._tables = sqlite3.connect("")
        self._tables.executescript(
            """
            CREATE TABLE stems (folded BLOB PRIMARY KEY, stem BLOB, source TEXT);
            CREATE INDEX by_source ON stems (source);
            CREATE TABLE tried (folded BLOB PRIMARY KEY, number INTEGER);
            """
        )

    def close(self) -> None:
        self._tables.close()

    def choose(self, path: Path, source: str) -> str:
        wanted = path.stem
        while len(os.fsencode(wanted)) > _MOST_STEM_BYTES:
            wanted = wanted[:-1]
        execute, key = self._tables.execute, os.fsencode(folded(wanted))
        while not (chosen := execute("SELECT stem FROM stems WHERE source = ?", (source,)).fetchone()):
            (tried,) = execute("SELECT number FROM tried WHERE folded = ?", (key,)).fetchone() or (0,)
            execute("REPLACE INTO tried VALUES (?, ?)", (key, tried + 1))
            stem = numbered_stem(wanted, tried + 1)
            # A stem that an earlier run gave to another input stays that input's, which may be yet to come.
            owners = set(map(_source_of, self._pictures.first_files(stem))) - {None} or {source}
            owner = owners.pop() if len(owners) == 1 else _FOREIGN
            row = (os.fsencode(folded(stem)), os.fsencode(stem), owner)
            execute("INSERT OR IGNORE INTO stems VALUES (?, ?, ?)", row)
        return os.fsdecode(chosen[0])
