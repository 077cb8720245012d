"""What commands say on stderr."""

from collections.abc import Iterable

import typer


def report(error: Exception) -> None:
    names_file = isinstance(error, OSError) and error.filename is not None
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and names_file else str(error)
    typer.echo(f"error: {text}", err=True)


def show_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        typer.echo(f"note: {notice}", err=True)


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    """In place of `warnings.showwarning`, whose line of source code means nothing to a command's user."""
    typer.echo(f"warning: {message}", err=True)
