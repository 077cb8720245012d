"""The files that a command makes from its inputs."""

from collections.abc import Sequence
from pathlib import Path
lazy import unicodedata

lazy import PIL.Image

from mien._base.files import replacing


def output_paths(inputs: Sequence[Path], folder: Path, suffix: str = ".jpg") -> list[Path]:
    """Return a path in ``folder`` for each input: its stem, a number if that is needed, and ``suffix``.

    No two are the same and none is an input, even where the file system ignores case.
    """
    taken = {_identity(path) for path in inputs}
    next_number: dict[str, int] = {}
    outputs = []
    for path in inputs:
        output = folder / f"{path.stem}{suffix}"
        first_choice = _identity(output)
        while (identity := _identity(output)) in taken:
            number = next_number.get(first_choice, 2)
            next_number[first_choice] = number + 1
            output = folder / f"{numbered_stem(path.stem, number)}{suffix}"
        taken.add(identity)
        outputs.append(output)
    return outputs


def _identity(path: Path) -> str:
    return folded(str(path.resolve()))


def numbered_stem(stem: str, number: int) -> str:
    return stem if number == 1 else f"{stem}-{number}"


def folded(name: str) -> str:
    """Equal for names that some file system takes to be the same."""
    return unicodedata.normalize("NFC", name).casefold()


def save_jpeg(picture: PIL.Image.Image, path: Path, comment: str = "") -> None:
    with replacing(path, sole_writer=True) as scratch:
        # Subsampled colour would wash out lines that are one pixel wide.
        picture.save(scratch, "JPEG", quality=92, subsampling=0, comment=comment)


def check_not_input(output: Path, source: Path) -> None:
    # Resolved first, because a path through a folder that is yet to be made can lead back to the input.
    if (target := output.resolve()).exists() and source.exists() and target.samefile(source):
        raise ValueError(f"{output}: is the input; choose another name for the output")
