"""``mien convert`` and ``mien inspect``."""

import json
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from mien._base.files import replacing
from mien._base.model import Arrays, kind_of, naming, read_container
from mien.cli.outputs import check_not_input
from mien.detection import classic as stages
from mien.detection.detector import BUNDLED as BUNDLED_DETECTOR
from mien.detection.detector import SHAPE_COLUMNS, Detector
from mien.landmarks import forests
from mien.landmarks.landmarker import BUNDLED as BUNDLED_LANDMARKER
from mien.landmarks.landmarker import Landmarker
from mien.landmarks.leaf_codes import DEFAULT_LEAF_BYTES
lazy from mien.detection.feature_pictures import draw_features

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
) -> None:
    """Write a model in another format. Cascades are copied exactly; landmark models become compact .mien files."""
    check_not_input(output, source)
    model = _load_any(source)
    if isinstance(model, Landmarker) and not exact and output.suffix.lower() == ".mien":
        model = model.compact(leaf_bytes)
    model.save(output)
    typer.echo(f"Wrote {typer.format_filename(output)} ({_size(output.stat().st_size)})")


def inspect(
    source: ModelPath,
    draw: Annotated[
        Path | None,
        typer.Option(metavar="PICTURE", help="Draw a cascade's first features in this .png file, or folder."),
    ] = None,
) -> None:
    """Describe a model."""
    model = _load_any(source)
    if draw is not None:
        _draw_features(
            model, draw if draw.suffix and not draw.is_dir() else draw / f"{source.stem}-features.png", source
        )
    facts = _detector_facts(model) if isinstance(model, Detector) else _landmarker_facts(model)
    facts["size as .mien"] = _size(model.nbytes)
    for key, value in model.card.items():
        if value is not None and key not in ("point_names", "stages"):
            plain = isinstance(value, str) and value.isprintable()
            facts.setdefault(key.replace("_", " "), value if plain else json.dumps(value))
    for heading, value in facts.items():
        typer.echo(f"{heading:<16} {value}")


def _draw_features(model: Detector | Landmarker, picture: Path, source: Path) -> None:
    if not isinstance(model, Detector):
        raise ValueError(f"{source}: --draw shows a cascade's features, and this is a landmark model")
    check_not_input(picture, source)
    with replacing(picture) as scratch:
        draw_features(model).save(scratch)


def _load_any(path: Path) -> Detector | Landmarker:
    if not path.exists():
        path = {each.stem: each for each in (BUNDLED_DETECTOR, BUNDLED_LANDMARKER)}.get(str(path), path)
    with naming(path):
        container = read_container(path)
        return Landmarker(container) if kind_of(container) == forests.KIND else Detector(container)


def _size(count: int) -> str:
    return f"{count / 1e6:.2f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"


def _span(values: Any) -> str:
    return " to ".join(map(str, sorted({min(values, default=0), max(values, default=0)})))


def _detector_facts(detector: Detector) -> dict[str, str]:
    return {
        "kind": "detector",
        "window": "{}x{}".format(*detector.window),
        **(_soft_facts if detector.is_soft else _classic_facts)(detector.arrays),
        "min score": f"{detector.min_score:g}",
    }


def _soft_facts(arrays: Arrays) -> dict[str, str]:
    columns, rows, judging, moving, looks, sides = arrays["stage_shapes"].reshape(-1, SHAPE_COLUMNS).T
    return {
        "stages": f"{len(rows)}, of a soft cascade",
        "cells": " ".join(map("{}x{}".format, columns, rows, strict=False)),
        "judging ferns": " ".join(map(str, judging)),
        "moving ferns": " ".join(map(str, moving)),
        "looks": " ".join(map(str, looks)),
        "sides": " ".join(map(str, sides)),
    }


def _classic_facts(arrays: Arrays) -> dict[str, str]:
    tilted = int(arrays["features"].reshape(-1, 4 * stages.RECTS_PER_FEATURE + 1)[:, -1].sum())
    feature_type = ("Haar", "LBP")[int(arrays["feature_type"][0])]
    return {
        "features": f"{len(np.unique(arrays['nodes'][2::3]))} {feature_type}"
        + (f", {tilted} tilted" if tilted else ""),
        "stages": str(len(arrays["stage_sizes"])),
        "trees": f"{len(arrays['tree_sizes'])}, of {_span(arrays['tree_sizes'])} node(s)",
        "trees per stage": " ".join(map(str, arrays["stage_sizes"])),
    }


def _landmarker_facts(landmarker: Landmarker) -> dict[str, str]:
    pools, trees, depths, code_bytes = landmarker.arrays["levels"].reshape(-1, 4).T
    return {
        "kind": "landmarker",
        "points": str(landmarker.point_count),
        "levels": str(len(pools)),
        "trees per level": f"{_span(trees)}, of depth {_span(depths)}",
        "pixels per level": _span(pools),
        "leaves": f"coded in {_span(code_bytes)} bytes" if code_bytes.any() else "exact",
    }
