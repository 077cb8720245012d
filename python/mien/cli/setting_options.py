"""Command-line options made from a trainer's settings, so that each is declared once."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import Field, fields
from functools import partial
from typing import Annotated, Any

import typer

from mien.cli.options import parse_counts, parse_window

type Command = Callable[..., None]


_PARSERS: dict[str, Callable[[str], Any]] = {"window": parse_window} | {
    name: partial(parse_counts, option=f"--{name.replace('_', '-')}")
    for name in ("stage_features", "stage_ferns", "object_pixels", "mirror_map")
}


def with_settings(*kinds: Any) -> Callable[[Command], Command]:
    """Replace a command's ``**changes`` by an option for each field of the dataclasses, of which the first prevails."""
    settings: dict[str, Field[Any]] = {}
    for each in (each for kind in kinds for each in fields(kind)):
        settings.setdefault(each.name, each)

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        vars(command)["__signature__"] = inspect.Signature([*own, *map(_option, settings.values())])
        return command

    return decorate


def given(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that the user gave, as settings."""
    return {
        name: _PARSERS[name](value) if name in _PARSERS else value
        for name, value in changes.items()
        if value is not None
    }


def _option(setting: Field[Any]) -> inspect.Parameter:
    default = "" if setting.default in (None, ()) else f" Default: {setting.default}."
    metavar = "|".join(setting.metadata["choices"]) or None
    option = typer.Option(
        help=setting.metadata["help"] + default, metavar=metavar, rich_help_panel="Changes to the preset"
    )
    return inspect.Parameter(
        setting.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[_type_of(setting) | None, option],
    )


def _type_of(setting: Field[Any]) -> Any:
    if setting.name in _PARSERS:
        return str
    if limits := setting.metadata["within"]:
        return type(limits[0])
    return bool if setting.default is None else type(setting.default)
