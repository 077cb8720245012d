"""What commands say. All of it goes through here, so that no name in it can give orders to a terminal."""

import errno
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from mien.errors import DatasetError

# Control characters, line separators, those that reverse text, and the surrogates that stand for raw bytes.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NEXT_PROBLEM = "\n  "


def say(line: str) -> None:
    print(_escaped(line), flush=True)


def say_aside(line: str) -> None:
    print(_escaped(line), file=sys.stderr)


def report(error: Exception) -> None:
    text = _explained(error)
    first, *problems = text.split(_NEXT_PROBLEM) if isinstance(error, DatasetError) else [text]
    say_aside(f"error: {first}")
    for problem in problems:
        say_aside(f"  {problem}")


def show_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        say_aside(f"note: {notice}")


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    """Stand in for `warnings.showwarning`, whose line of source code means nothing to a command's user."""
    say_aside(f"warning: {message}")


def picture_error(image: Path, error: Exception) -> Exception:
    """Return the error to report for an image whose picture failed. A full disk would fail them all, and raises."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        raise error
    return OSError(f"{image}: its picture was not saved: {_explained(error)}")


def _explained(error: Exception) -> str:
    return (
        f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    )


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)
