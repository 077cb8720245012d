"""What a trainer tells its caller as it goes."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

lazy from rich.console import Console
lazy from rich.progress import Progress, TaskID

from mien._base.model import Model


@dataclass(frozen=True)
class Step:
    """A finished level of a landmarker, or stage of a detector."""

    number: int
    """Counted from 1."""
    figures: Mapping[str, float]
    """Such as ``validation_error``."""
    model: Model
    """The model so far."""
    seconds: float
    """Since this run began."""


type Callback = Callable[[Step], object]


class Reporter:
    """Passes steps to the callback. If it ``is_shown``, it also writes them and its ``bars`` on stderr."""

    def __init__(self, is_shown: bool, callback: Callback | None) -> None:
        self._callback, self._start = callback, time.monotonic()
        console = Console(stderr=True, quiet=not is_shown, highlight=False, markup=False, emoji=False)
        has_bars = is_shown and console.is_terminal
        self.bars = Progress(console=console, transient=True, speed_estimate_period=600, disable=not has_bars)
        self._tasks: dict[str, TaskID] = {}

    def advance(self, task: str, done: float, total: float) -> None:
        """Note how far ``task`` has come."""
        if task not in self._tasks:
            self._tasks[task] = self.bars.add_task(task, completed=int(done))
        self.bars.update(self._tasks[task], completed=done, total=total, visible=done < total)

    def say(self, text: str) -> None:
        """Tell the user of a choice that was made for them."""
        self.bars.console.print(text, soft_wrap=True)

    def step(self, name: str, number: int, figures: Mapping[str, float], model: Model) -> None:
        listed = ", ".join(f"{key.replace('_', ' ')} {value:.4g}" for key, value in figures.items())
        self.say(f"{name} {number}: {listed}")
        if self._callback:
            self._callback(Step(number, figures, model, time.monotonic() - self._start))
