"""The ``mien`` command."""

import gc
import io
import os
import sys
import warnings
from importlib import import_module

lazy import PIL.Image

from mien._base.extras import MissingExtraError
from mien.cli.messages import report, show_warning
lazy from mien.cli.commands import app
lazy from mien.imaging.arrays import MAX_PIXELS

__all__ = ["app", "main"]


def main() -> None:
    """Run the command. The process is its own, so it may change settings that a library must leave alone."""
    if sys.argv[1:2] == ["detect"]:
        _load_detect()
    PIL.Image.MAX_IMAGE_PIXELS = MAX_PIXELS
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


def _load_detect() -> None:
    """Scripts run ``mien detect`` once for each photo, and then loading is most of its time."""
    # As NumPy loads, OpenBLAS would start a spinning thread for each core, and detection never uses them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Modules last as long as the process, so searching them for garbage, now or on exit, is wasted time.
    gc.disable()
    for module in ("mien.cli.detect", "PIL.Image"):
        import_module(module)
    gc.freeze()
    gc.enable()
