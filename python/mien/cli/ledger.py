"""The inputs of a run of ``mien detect`` and its results so far.

They are in SQLite, which keeps memory flat however many there are, and loses no finished row when the run is killed.
"""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mien.cli.gallery import Source
from mien.cli.records import Record
from mien.finding.results import Faces

# In exclusive mode the log needs no shared memory, which network drives lack.
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS settings (digest TEXT);
CREATE TABLE IF NOT EXISTS finished (real_path BLOB PRIMARY KEY, stamp TEXT);
CREATE TABLE IF NOT EXISTS records (real_path BLOB, count INTEGER, faces BLOB, notes TEXT);
CREATE INDEX IF NOT EXISTS by_input ON records (real_path);
CREATE TEMP TABLE inputs (position INTEGER PRIMARY KEY, path BLOB, real_path BLOB UNIQUE, stamp TEXT);
"""
_WITH_FINISHED = "inputs LEFT JOIN finished USING (real_path, stamp)"
# A face is stored as a row of float32: its box, these three, and then its points.
_SCORE, _CONFIDENCE, _ANGLE, _FIRST_POINT = range(4, 8)


class Task(NamedTuple):
    path: Path
    """As the user named it."""
    real_path: Path
    """The same from any working folder."""
    stem: str = ""
    """Of its pictures, if any were asked for."""
    source: Source | None = None


class Ledger:
    """Iterating over it gives the records in the inputs' order: one for a photo, and one a frame for a video."""

    def __init__(self, tables: sqlite3.Connection) -> None:
        self._tables = tables

    def keep_results_of(self, settings: str) -> bool:
        """Forget results that other settings gave, and say whether there were any."""
        if self._tables.execute("SELECT 1 FROM settings WHERE digest = ?", (settings,)).fetchone():
            return False
        with self._tables:
            self._tables.execute("DELETE FROM settings")
            self._tables.execute("INSERT INTO settings VALUES (?)", (settings,))
            self._tables.execute("DELETE FROM records")
            return self._tables.execute("DELETE FROM finished").rowcount > 0

    def add(self, task: Task) -> None:
        """Add an input, unless it is there already."""
        row = (os.fsencode(task.path), os.fsencode(task.real_path), _stamp(task.real_path))
        self._tables.execute("INSERT OR IGNORE INTO inputs VALUES (NULL, ?, ?, ?)", row)

    def keep_finished_if(self, is_whole: Callable[[Path, dict[str, Any]], bool]) -> None:
        """Have each finished input done again, unless its real path and the names of its pictures pass."""
        query = """SELECT real_path, (SELECT notes FROM records WHERE records.real_path = finished.real_path)
            FROM finished JOIN inputs USING (real_path, stamp)"""
        lacking = [
            (real_path,)
            for real_path, notes in self._tables.execute(query)
            if not is_whole(Path(os.fsdecode(real_path)), json.loads(notes)[0])
        ]
        with self._tables:
            self._tables.executemany("DELETE FROM finished WHERE real_path = ?", lacking)

    def counts(self) -> tuple[int, int]:
        """Return how many inputs there are, and how many of them are finished."""
        query = f"SELECT COUNT(*), COUNT(finished.stamp) FROM {_WITH_FINISHED}"
        return tuple(self._tables.execute(query).fetchone())

    def has_results(self) -> bool:
        return bool(self._tables.execute("SELECT 1 FROM finished").fetchone())

    def unfinished(self) -> Iterator[Task]:
        # A query for each, because one that stayed open would stop the log from being emptied.
        query = f"""SELECT position, path, real_path FROM {_WITH_FINISHED}
            WHERE position > ? AND finished.stamp IS NULL ORDER BY position LIMIT 1"""
        position = 0
        while rows := self._tables.execute(query, (position,)).fetchall():
            position, path, real_path = rows[0]
            yield Task(Path(os.fsdecode(path)), Path(os.fsdecode(real_path)))

    @contextmanager
    def attempt(self, task: Task) -> Iterator[None]:
        """What the block adds replaces the input's earlier records, all at once or not at all."""
        key = (os.fsencode(task.real_path),)
        with self._tables:
            self._tables.execute("DELETE FROM finished WHERE real_path = ?", key)
            self._tables.execute("DELETE FROM records WHERE real_path = ?", key)
            yield

    def add_record(self, task: Task, record: Record) -> None:
        _, faces, *notes = record
        row = (os.fsencode(task.real_path), len(faces), _packed(faces), json.dumps(notes))
        self._tables.execute("INSERT INTO records VALUES (?, ?, ?, ?)", row)

    def finish(self, task: Task) -> None:
        query = "INSERT INTO finished SELECT real_path, stamp FROM inputs WHERE real_path = ?"
        self._tables.execute(query, (os.fsencode(task.real_path),))

    def __iter__(self) -> Iterator[Record]:
        # A cross join keeps the inputs in the outer loop, so nothing has to be sorted.
        query = """SELECT path, count, faces, notes FROM inputs CROSS JOIN records USING (real_path)
            ORDER BY position, records.rowid"""
        for path, count, faces, notes in self._tables.execute(query):
            yield Record(Path(os.fsdecode(path)), _unpacked(faces, count), *json.loads(notes))


@contextmanager
def open_ledger(output: Path | None) -> Iterator[Ledger]:
    """The ledger lies beside ``output`` until the block succeeds. Without an output, it is temporary."""
    file = output and output.resolve().with_name(f".{output.name}.progress")
    is_spent = False
    try:
        with closing(sqlite3.connect(file or "", timeout=0)) as tables:
            tables.executescript(_SCHEMA)
            ledger = Ledger(tables)
            try:
                yield ledger
            except BaseException:
                is_spent = not ledger.has_results()
                raise
            is_spent = True
    except sqlite3.Error as error:
        raise OSError(f"{file or 'the temporary list of inputs'}: {error}") from error
    finally:
        if file and is_spent:
            file.unlink(missing_ok=True)


def _stamp(path: Path) -> str:
    """Return what changes when a file does, also if a copy keeps its size and its date."""
    try:
        status = path.stat()
    except OSError:
        return ""  # Reading it will report the cause.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _packed(faces: Faces) -> bytes:
    points = faces.points.reshape(len(faces), 2 * faces.points.shape[1])
    columns = [faces.boxes, faces.scores, faces.confidences, faces.angles, points]
    return np.column_stack(columns).astype("<f4").tobytes()


def _unpacked(data: bytes, count: int) -> Faces:
    rows = np.frombuffer(data, "<f4").reshape(count, -1 if count else _FIRST_POINT)
    points = rows[:, _FIRST_POINT:].reshape(count, (rows.shape[1] - _FIRST_POINT) // 2, 2)
    return Faces(rows[:, :_SCORE], rows[:, _SCORE], points, rows[:, _CONFIDENCE], rows[:, _ANGLE])
