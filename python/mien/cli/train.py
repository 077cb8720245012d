"""``mien train``."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import typer

from mien._base.model import Model
from mien.cli.messages import say, say_aside, show_notices
from mien.cli.options import Category, Data, ImageFolder, Overwrite, PtsBase, Threads
from mien.cli.outputs import files_of, files_of_backgrounds, reserved
from mien.cli.setting_options import given, with_settings
from mien.detection.detector import Detector
from mien.landmarks.landmarker import Landmarker
from mien.training.cascades import settings as cascade_settings
from mien.training.landmarks import settings as landmark_settings
lazy from mien.formats.labels import read_dataset
lazy from mien.training.cascades.trainer import train_detector
lazy from mien.training.landmarks.trainer import train_landmarker

Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint beside the output.")]
_EXPORTS = {Landmarker.PEER_SUFFIX: "dlib", Detector.PEER_SUFFIX: "opencv"}
_INTERRUPTED = 130
_HOW_TO_RESUME = "the same command with --resume goes on from here"


@with_settings(landmark_settings.Settings)
def landmarks(
    source: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="A .mien file, or .dat for dlib.")
    ],
    preset: Annotated[str, typer.Option(metavar="|".join(landmark_settings.PRESETS))] = "default",
    validation: Annotated[
        str | None,
        typer.Option(
            metavar="DATA|SHARE",
            help="Labels to measure on, or the share to keep out. Default: 0.05, or 0 in other presets.",
        ),
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    image_folder: ImageFolder = None,
    category: Category = None,
    pts_base: PtsBase = 1,
    **changes: Any,
) -> None:
    """Train a landmark model."""
    Landmarker.check_suffix(output)

    is_share = validation is not None and validation.replace(".", "", 1).isdecimal()

    read = cache(partial(read_dataset, image_folder=image_folder, category=category, pts_base=pts_base))
    sources = [source] if validation is None or is_share else [source, Path(validation)]
    inputs = (file for path in sources for file in files_of(read(path)))

    def train(**run: Any) -> Model:
        held_out = None if validation is None else float(validation) if is_share else read(Path(validation))
        return train_landmarker(read(source), preset=preset, validation=held_out, **run)

    options = {"seed": seed, "threads": threads, **given(changes)}
    _train_and_save(partial(train, **options), output, inputs, resume, overwrite)


@with_settings(cascade_settings.SoftSettings, cascade_settings.ClassicSettings)
def detector(
    source: Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="A .mien file, or .xml for OpenCV.")
    ],
    backgrounds: Annotated[
        Path | None, typer.Option(metavar="B", help="A folder or a list of images without the object.")
    ] = None,
    preset: Annotated[str, typer.Option(metavar="|".join(cascade_settings.PRESETS))] = "default",
    seed: Seed = 0,
    threads: Threads = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    image_folder: ImageFolder = None,
    category: Category = None,
    **changes: Any,
) -> None:
    """Train a cascade."""
    Detector.check_suffix(output)

    reading: dict[str, Any] = {"image_folder": image_folder, "category": category}

    def inputs() -> Iterator[Path]:
        yield source
        if source.suffix.lower() != ".vec":  # It names no other file, and cannot be read without the window.
            yield from files_of(read_dataset(source, **reading))
        yield from files_of_backgrounds(backgrounds)

    options = {"reading": reading, "preset": preset, "seed": seed, "threads": threads, **given(changes)}
    train = partial(train_detector, source, backgrounds, **options)
    _train_and_save(train, output, inputs(), resume, overwrite)


def _train_and_save(
    train: Callable[..., Model], output: Path, inputs: Iterable[Path], resume: bool, overwrite: bool
) -> None:
    checkpoint = output.with_name(output.name + ".checkpoint")
    export = _EXPORTS.get(output.suffix.lower())
    with reserved(output, inputs, overwrite) as check_output:
        if resume and not checkpoint.exists():
            show_notices([f"{checkpoint} does not exist, so training starts from the beginning"])
        try:
            model = train(export=export, progress=True, checkpoint=checkpoint, resume=resume)
            check_output()
            model.save(output)
        except KeyboardInterrupt:
            say_aside(f"Interrupted{f'; {_HOW_TO_RESUME}' if checkpoint.exists() else ''}")
            raise typer.Exit(_INTERRUPTED) from None
        except OSError:
            if checkpoint.exists():
                show_notices([_HOW_TO_RESUME])
            raise
        checkpoint.unlink(missing_ok=True)
    say(f"Wrote {output}")
