"""The pictures and videos that a command saves in folders, one or more for each input.

Each carries a mark, in its comment, that tells what it was made from. So a later run can tell its own results,
which it may replace and must not take as inputs, from other files, which it leaves alone by adding a number.
"""

import os
import sqlite3
from collections.abc import Buffer, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO
lazy import hashlib
lazy import unicodedata

lazy from PIL import Image
lazy from PIL.PngImagePlugin import PngInfo

from mien._base.extras import MissingExtraError
from mien._base.files import BusyError, locked, writing
from mien.cli.outputs import FileId, file_id
from mien.imaging.images import read_comment
from mien.video import is_video
lazy from mien.video.reading import read_comment as read_video_comment

# File names end at 255 bytes, and numbers and a suffix are still to come.
_MOST_STEM_BYTES = 220
_LONGEST_JPEG_SIDE = 65500
_DIGEST_DIGITS = 24
# Another run saves a photo in less time than this, but it may keep a video's name for hours.
_SECONDS_TO_WAIT_FOR_NAME = 3


@dataclass(frozen=True)
class Source:
    """What a picture is made from. Marks hold digests, so that a picture that is passed on gives away no path."""

    command: str
    paths: tuple[Path, ...]
    """They must be the same from any working folder."""
    contents: Path | Buffer
    """These tell apart the files that have had one path, such as the IMG_0001.jpg of two memory cards."""

    @cached_property
    def place(self) -> str:
        """The start of the mark, which needs no reading."""
        digest = hashlib.sha256(b"\0".join(map(os.fsencode, self.paths)))
        return f"mien {self.command} {digest.hexdigest()[:_DIGEST_DIGITS]}"

    @cached_property
    def mark(self) -> str:
        if isinstance(self.contents, Path):
            with self.contents.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
        else:
            digest = hashlib.sha256(self.contents)
        return f"{self.place}:{digest.hexdigest()[:_DIGEST_DIGITS]}"

    def made(self, picture: Path) -> bool:
        return read_mark(picture) == self.mark


@dataclass(frozen=True)
class Gallery:
    """The rules for one run's pictures. It can be sent to a worker."""

    inputs: frozenset[FileId | None] = frozenset()
    """These are never replaced. A command that takes none of its own results as inputs may leave them out."""
    overwrite: bool = False
    """Whether any other ordinary file may be replaced. This needs all the ``inputs``."""

    def is_open_to_all(self, path: Path) -> bool:
        return not os.path.lexists(path) or (self.overwrite and self.is_replaceable(path))

    def is_replaceable(self, path: Path) -> bool:
        return _is_ordinary(path) and file_id(path) not in self.inputs

    @contextmanager
    def saving(self, folder: Path, stem: str, ending: str, source: Source) -> Iterator[BinaryIO]:
        """Yield the file STEM + ENDING or, if that is another's, the first with a numbered stem that is not."""
        for path in numbered_paths(folder, stem, ending):
            with ExitStack() as stack:
                try:
                    stack.enter_context(locked(path, _SECONDS_TO_WAIT_FOR_NAME))
                except BusyError:
                    continue
                if self.is_open_to_all(path) or (self.is_replaceable(path) and source.made(path)):
                    yield stack.enter_context(writing(path, replace=path.exists(), durable=False))
                    return

    def save(self, picture: Image.Image, folder: Path, stem: str, ending: str, source: Source) -> str:
        """Save a marked picture, and return the name that it got."""
        with self.saving(folder, stem, ending, source) as file:
            encode(picture, file, source.mark)
        return Path(file.name).name


def encode(picture: Image.Image, file: BinaryIO, mark: str = "") -> None:
    """Write the format that the file's suffix names. Only JPEG and PNG hold the mark."""
    options: dict[str, Any] = {}
    match Path(file.name).suffix.lower():
        case ".jpg" | ".jpeg":
            if max(picture.size) > _LONGEST_JPEG_SIDE:
                raise ValueError(f"a JPEG file has at most {_LONGEST_JPEG_SIDE:,} pixels a side")
            # Subsampled colour would wash out lines that are one pixel wide.
            options = {"quality": 92, "subsampling": 0, "comment": mark}
        case ".png":
            options = {"compress_level": 1, "pnginfo": PngInfo()}
            options["pnginfo"].add_text("comment", mark)
    picture.save(file, **options)


def read_mark(path: Path) -> str:
    """Return a picture's comment, or nothing if there is no picture."""
    with suppress(ValueError, OSError, MissingExtraError):
        if _is_ordinary(path):
            return read_video_comment(path) if is_video(path) else read_comment(path)
    return ""


def _is_ordinary(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def numbered_paths(folder: Path, stem: str, ending: str) -> Iterator[Path]:
    return (folder / f"{_numbered(stem, number)}{ending}" for number in count(1))


def _numbered(stem: str, number: int) -> str:
    return stem if number == 1 else f"{stem}-{number}"


class Stems:
    """Gives each input the stem of its pictures: the one it had before, or else its own with any number it needs.

    ``first_files`` has the folder and the ending of an input's first picture of each kind.
    """

    def __init__(self, gallery: Gallery, first_files: Sequence[tuple[Path, str]]) -> None:
        self._gallery, self._first_files = gallery, first_files
        # A database without a name spills to a temporary file, so memory does not grow with the inputs.
        self._tables = sqlite3.connect("")
        self._tables.executescript(
            """
            CREATE TABLE seen (folded BLOB PRIMARY KEY);
            CREATE TABLE last_tried (folded BLOB PRIMARY KEY, number INTEGER);
            CREATE TABLE earlier (place BLOB, mark BLOB, stem BLOB);
            CREATE INDEX by_place ON earlier (place);
            """
        )

    def close(self) -> None:
        self._tables.close()

    def choose(self, wanted: str, source: Source) -> str:
        while len(os.fsencode(wanted)) > _MOST_STEM_BYTES:
            wanted = wanted[:-1]
        execute, key = self._tables.execute, _folded(wanted)
        (number,) = execute("SELECT number FROM last_tried WHERE folded = ?", (key,)).fetchone() or (0,)
        while (stem := self._earlier_stem(source)) is None:
            number += 1
            execute("REPLACE INTO last_tried VALUES (?, ?)", (key, number))
            if self._take_if_free(stem := _numbered(wanted, number)):
                break
        return stem

    def _earlier_stem(self, source: Source) -> str | None:
        rows = self._tables.execute(
            "SELECT mark, stem FROM earlier WHERE place = ?", (source.place.encode(),)
        )
        # An input that cannot be read is reported when its turn comes.
        with suppress(OSError):
            return next((os.fsdecode(stem) for mark, stem in rows if mark == source.mark.encode()), None)
        return None

    def _take_if_free(self, stem: str) -> bool:
        """Of a stem that is in use, note whose it is, because that input may be yet to come."""
        if not self._tables.execute("INSERT OR IGNORE INTO seen VALUES (?)", (_folded(stem),)).rowcount:
            return False
        paths = (folder / f"{stem}{ending}" for folder, ending in self._first_files)
        in_use = [path for path in paths if not self._gallery.is_open_to_all(path)]
        for path in filter(self._gallery.is_replaceable, in_use):
            mark = read_mark(path).encode(errors="replace")
            row = (mark.partition(b":")[0], mark, os.fsencode(stem))
            self._tables.execute("INSERT INTO earlier VALUES (?, ?, ?)", row)
        return not in_use


def _folded(name: str) -> bytes:
    """Return what is equal for names that some file system takes to be the same."""
    return os.fsencode(unicodedata.normalize("NFC", name).casefold())
