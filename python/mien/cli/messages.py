"""What commands say on stderr."""

import sys
from collections.abc import Iterable


def report(error: Exception) -> None:
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
    print(f"error: {text}", file=sys.stderr)


def show_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        print(f"note: {notice}", file=sys.stderr)


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    """In place of `warnings.showwarning`, whose line of source code means nothing to a command's user."""
    print(f"warning: {message}", file=sys.stderr)
