"""How far ``mien detect`` has come, on stderr."""

import sys
import time
from datetime import timedelta

_SECONDS_APART_ON_TERMINAL = 0.1
_SECONDS_APART_IN_LOG = 10
_ERASE_LINE = "\r\x1b[K"


class Progress:
    """A line that is redrawn on a terminal, and repeated now and then in a log. One image needs none."""

    def __init__(self, total: int, done_before: int, noun: str) -> None:
        self.failed = 0
        self._total, self._noun = total, noun
        self._done = self._done_before = done_before
        self._start = self._last_shown = time.monotonic()
        self._on_terminal = sys.stderr.isatty()
        self._on_screen = False

    def advance(self, *, failed: bool) -> None:
        self._done += 1
        self.failed += failed
        if self._done < self._total and self._is_due():
            rate = (self._done - self._done_before) / (time.monotonic() - self._start)
            left = timedelta(seconds=round((self._total - self._done) / rate))
            self._show(f"{self._counts()}, {rate:,.1f} a second, {left} left")

    def show_frame(self, number: int) -> None:
        if self._is_due():
            self._show(f"{self._counts()}, at frame {number:,} of a video")

    def _is_due(self) -> bool:
        pause = _SECONDS_APART_ON_TERMINAL if self._on_terminal else _SECONDS_APART_IN_LOG
        return time.monotonic() - self._last_shown >= pause

    def _show(self, line: str) -> None:
        self._last_shown, self._on_screen = time.monotonic(), self._on_terminal
        _write(f"{_ERASE_LINE}{line}" if self._on_terminal else f"{line}\n")

    def clear(self) -> None:
        """Make room for other output."""
        if self._on_screen:
            self._on_screen = False
            _write(_ERASE_LINE)

    def make_room_for_stdout(self) -> None:
        if self._on_screen and sys.stdout.isatty():
            self.clear()

    def finish(self) -> None:
        self.clear()
        if self._total > 1:
            _write(f"{self._counts()}, in {time.monotonic() - self._start:,.1f} s\n")

    def _counts(self) -> str:
        return f"{self._done:,} of {self._total:,} {self._noun}" + (
            f", {self.failed:,} failed" if self.failed else ""
        )


def _write(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
