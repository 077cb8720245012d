"""The ``mien`` command. Each subcommand imports what it needs when it runs, to keep start-up short."""

import io
import os
import sys
import warnings

import typer

from mien._base.extras import MissingExtraError
from mien.cli import data, demo, detect, evaluate, models, train
from mien.cli.messages import report, show_warning

app = typer.Typer(
    help="Detect objects and place landmarks on them, on a CPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(detect.detect)
app.command()(demo.demo)
app.command()(models.convert)
app.command()(models.inspect)
app.add_typer(train.app, name="train")
app.add_typer(evaluate.app, name="eval")
app.add_typer(data.app, name="data")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows, redirected output is in a code page that cannot spell every file name.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = show_warning
    # Pillow warns of an image that mien is about to refuse.
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")
    try:
        app(prog_name="mien")
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python would complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (ValueError, OSError, MissingExtraError) as error:
        report(error)
        sys.exit(1)
