"""``mien train``."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from mien._base.files import check_can_write
from mien._base.model import Model
from mien.cli.options import Category, ImageFolder, PtsBase, Source, Threads
from mien.cli.outputs import check_not_input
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
_INTERRUPTED = 130


@with_settings(landmark_settings.Settings)
def landmarks(
    source: Source,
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
    image_folder: ImageFolder = None,
    category: Category = None,
    pts_base: PtsBase = 1,
    **changes: Any,
) -> None:
    """Train a landmark model."""

    def read(path: Path) -> Any:
        check_not_input(output, path)
        return read_dataset(path, image_folder=image_folder, category=category, pts_base=pts_base)

    def train(**run: Any) -> Model:
        is_share = validation is not None and validation.replace(".", "", 1).isdecimal()
        held_out = None if validation is None else float(validation) if is_share else read(Path(validation))
        return train_landmarker(
            read(source),
            preset=preset,
            validation=held_out,
            seed=seed,
            threads=threads,
            **run,
            **given(changes),
        )

    _train_and_save(train, Landmarker, "dlib", output, resume)


@with_settings(cascade_settings.SoftSettings, cascade_settings.ClassicSettings)
def detector(
    source: Source,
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
    image_folder: ImageFolder = None,
    category: Category = None,
    **changes: Any,
) -> None:
    """Train a cascade."""

    def train(**run: Any) -> Model:
        check_not_input(output, source)
        reading = {"image_folder": image_folder, "category": category}
        return train_detector(
            source,
            backgrounds,
            reading=reading,
            preset=preset,
            seed=seed,
            threads=threads,
            **run,
            **given(changes),
        )

    _train_and_save(train, Detector, "opencv", output, resume)


def _train_and_save(
    train: Callable[..., Model], kind: type[Model], peer: str, output: Path, resume: bool
) -> None:
    kind.check_suffix(output)
    check_can_write(output)
    checkpoint = output.with_name(output.name + ".checkpoint")
    export = peer if output.suffix.lower() == kind.PEER_SUFFIX else None
    try:
        train(export=export, progress=True, checkpoint=checkpoint, resume=resume).save(output)
    except KeyboardInterrupt:
        hint = "; the same command with --resume goes on from here" if checkpoint.exists() else ""
        typer.echo(f"Interrupted{hint}", err=True)
        raise typer.Exit(_INTERRUPTED) from None
    checkpoint.unlink(missing_ok=True)
    typer.echo(f"Wrote {typer.format_filename(output)}")
