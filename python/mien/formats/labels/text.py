"""Text and the numbers in it, as the readers meet them."""

import io
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from mien.formats.labels.problems import LabelError

_NOT_AVAILABLE = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-"})
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise LabelError("is not a regular file")
    return path.read_bytes()


def read_text(path: Path, errors: str = "strict") -> str:
    try:
        text = read_bytes(path).decode("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LabelError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise LabelError("is not UTF-8 text; save the file as UTF-8")
    return text


def filled_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, stripped, after its number."""
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if stripped := line.strip():
            yield number, stripped


def listed_lines(text: str) -> Iterator[tuple[int, str]]:
    """As `filled_lines`, without the lines that start with #."""
    return ((number, line) for number, line in filled_lines(text) if not line.startswith("#"))


def unquoted(name: str) -> str:
    return name[1:-1] if len(name) > 1 and name[0] == name[-1] == '"' else name


def is_missing(word: str) -> bool:
    return word.strip().lower() in _NOT_AVAILABLE


class Numbers:
    """Reads the numbers of one file. All of its ``words`` decide whether a comma is a decimal mark."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self._decimal_comma = any(
            "," in word and re.fullmatch(r"[+-]?[0-9]*,[0-9]+", word) and not _MAYBE_THOUSANDS.fullmatch(word)
            for word in words
        )

    def parse(self, word: str) -> float:
        """Return the value of ``word``, or NaN if it says that there is none."""
        if is_missing(word):
            return math.nan
        other_mark = "." if self._decimal_comma else ","
        if other_mark in word and _MAYBE_THOUSANDS.fullmatch(word):
            raise LabelError(
                f"{word!r} could be a decimal or thousands; use decimal points and no thousands separators"
            )
        try:
            if "_" not in word:
                return float(word.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            pass
        raise LabelError(f"expected a number, got {word!r:.60}")

    def parse_point(self, line: str) -> tuple[float, float]:
        words = line.split()
        if len(words) != 2:
            raise LabelError(f"expected x and y with a space between them, got {line!r:.60}")
        return self.parse(words[0]), self.parse(words[1])


parse_number = Numbers().parse
"""For the formats that never have decimal commas."""


def parse_count(word: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", word):
        raise LabelError(f"expected a count, got {word!r:.60}")
    return int(word)


def parse_flag(word: str) -> bool:
    if word.lower() in ("1", "1.0", "true", "yes"):
        return True
    if word.lower() in ("0", "0.0", "false", "no") or is_missing(word):
        return False
    raise LabelError(f"expected 0 or 1, got {word!r:.60}")
