"""``mien convert`` and ``mien inspect``."""

import json
from pathlib import Path
from typing import Annotated, cast

import typer
lazy from PIL import Image

from mien._base.files import writing
from mien._base.model import load_model
from mien.cli.gallery import Source, encode
from mien.cli.messages import say
from mien.cli.options import Overwrite
from mien.cli.outputs import reserved
from mien.detection.detector import Detector
from mien.landmarks.landmarker import Landmarker
from mien.landmarks.leaf_codes import DEFAULT_LEAF_BYTES

ModelPath = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL", help="A .mien, OpenCV .xml or dlib .dat model; or a bundled one, face or face_68."
    ),
]


def convert(
    source: ModelPath,
    output: Annotated[Path, typer.Argument(metavar="OUT", help="The model to write.")],
    leaf_bytes: Annotated[
        int, typer.Option(help="The size of a landmark model's leaves.")
    ] = DEFAULT_LEAF_BYTES,
    exact: Annotated[
        bool, typer.Option("--exact", help="Keep a landmark model's leaves as they are.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a model in another format. Cascades are copied exactly; landmark models become compact .mien files."""
    model = _load_any(source)
    model.check_suffix(output)
    with reserved(output, [source], overwrite):
        if isinstance(model, Landmarker) and not exact and output.suffix.lower() == ".mien":
            model = model.compact(leaf_bytes)
        model.save(output)
    say(f"Wrote {output} ({_size(output.stat().st_size)})")


def inspect(
    source: ModelPath,
    draw: Annotated[
        Path | None,
        typer.Option(metavar="PICTURE", help="Draw a cascade's first features in this .png file, or folder."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Describe a model."""
    model = _load_any(source)
    if draw is not None:
        picture = draw if draw.suffix and not draw.is_dir() else draw / f"{source.stem}-features.png"
        _draw_features(model, picture, source, overwrite)
    facts = model.describe()
    facts["size as .mien"] = _size(model.nbytes)
    for key, value in model.card.items():
        if value is not None and key not in ("point_names", "stages"):
            plain = isinstance(value, str) and value.isprintable()
            facts.setdefault(key.replace("_", " "), value if plain else json.dumps(value))
    for heading, value in facts.items():
        say(f"{heading:<16} {value}")


def _draw_features(model: Detector | Landmarker, picture: Path, source: Path, overwrite: bool) -> None:
    if not isinstance(model, Detector):
        raise ValueError(f"{source}: --draw shows a cascade's features, and this is a landmark model")
    if picture.suffix.lower() not in Image.registered_extensions():
        raise ValueError(f"{picture}: expected a folder, or the name of a picture such as features.png")
    made_from = Source("inspect", (), model.to_bytes())
    with reserved(picture, [source], overwrite or made_from.made(picture)), writing(picture) as file:
        encode(model.draw_features(), file, made_from.mark)


def _load_any(path: Path) -> Detector | Landmarker:
    return cast(Detector | Landmarker, load_model(path, Detector, Landmarker))


def _size(count: int) -> str:
    return f"{count / 1e6:.2f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"
