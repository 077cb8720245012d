"""The tree of subcommands. Only the one that runs is imported and built, which keeps start-up short."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

lazy from mien.cli import data, demo, detect, evaluate, models, train

_SUBCOMMANDS: dict[str, Callable[[], typer.Typer]] = {
    "detect": lambda: _app(detect.detect),
    "demo": lambda: _app(demo.demo),
    "convert": lambda: _app(models.convert),
    "inspect": lambda: _app(models.inspect),
    "train": lambda: _app(train.landmarks, train.detector, about="Train a model on labelled data."),
    "eval": lambda: _app(evaluate.landmarks, evaluate.detector, about="Measure a model on labelled data."),
    "data": lambda: _app(data.convert, data.inspect, about="Convert and inspect labelled datasets."),
}


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that is given twice, of which Typer would silently keep the last."""
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[-1]
        for option, times in Counter(given).items():
            if times > 1 and not option.multiple and (option.secondary_opts or not option.is_flag):
                ctx.fail(
                    f"{'/'.join(option.opts + option.secondary_opts)} is given {times} times; give it once."
                )
        return super().parse_args(ctx, args)

    def get_params(self, ctx: Any) -> list[Any]:
        return _converting_directly(super().get_params(ctx))


class _LazyGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _converting_directly(super().get_params(ctx))

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_SUBCOMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        # For an unknown name all are built, so that Typer can suggest the nearest.
        for name in [cmd_name] if cmd_name in _SUBCOMMANDS else _SUBCOMMANDS:
            self.commands[name] = typer.main.get_command(_SUBCOMMANDS[name]())
            self.commands[name].name = name
        return self.commands.get(cmd_name)


def _converting_directly(parameters: list[Any]) -> list[Any]:
    """Typer loads pydantic to convert any value, which takes as long as loading NumPy."""
    for parameter in parameters:
        parameter.process_value = partial(_convert, parameter)
    return parameters


def _convert(parameter: Any, ctx: Any, value: Any) -> Any:
    """Convert a plain, valid value, and leave all others, with their error messages, to Typer."""
    kind, limits = parameter.type_descriptor.annotation, parameter.type_descriptor.parameter_info
    if (value is None and not parameter.required) or (value and kind == list[str]):
        return value and list(value)
    if value is not None and kind in (str, Path, int, float) and limits.max is None:
        with suppress(ValueError):
            if limits.min is None or kind(value) >= limits.min:
                return kind(value)
    return type(parameter).process_value(parameter, ctx, value)


def _app(*functions: Callable[..., None], about: str | None = None) -> typer.Typer:
    """Typer makes a command of one function, and a group of several."""
    made = typer.Typer(help=about, no_args_is_help=True, add_completion=False)
    for function in functions:
        made.command(cls=_Command)(function)
    return made


app = typer.Typer(
    cls=_LazyGroup,
    callback=lambda: None,
    help="Detect objects and place landmarks on them, on a CPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
