"""`train_detector`: its arguments and data, and which kind of cascade they ask for."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from mien._base.files import PathLike
from mien._engine import MAX_SOFT_STAGES
from mien.detection.classic import OPENCV_ARITHMETIC
from mien.detection.detector import Detector
from mien.errors import DatasetError
from mien.formats.dataset import Dataset, LabelledImage
from mien.formats.labels import read_backgrounds, read_dataset
from mien.imaging.features import check_window
from mien.imaging.images import ImageLike
from mien.training.cascades.classic import ClassicTrainer
from mien.training.cascades.scenes import PIXEL_BUDGET, load_scenes
from mien.training.cascades.settings import PRESETS, ClassicSettings, SoftSettings
from mien.training.cascades.soft.orientation import orientations_of
from mien.training.cascades.soft.trainer import SoftTrainer
from mien.training.progress import Callback
from mien.training.run import running
from mien.training.settings import choose

type Backgrounds = PathLike | Dataset | Iterable[ImageLike | LabelledImage] | None

_WHAT_XML_HOLDS = {"contrast_floor": float(OPENCV_ARITHMETIC["contrast_floor"]), "dense": False}
_CLASSIC, _SOFT = ({each.name for each in fields(kind)} for kind in (ClassicSettings, SoftSettings))
_CLASSIC_ONLY, _SOFT_ONLY = _CLASSIC - _SOFT, _SOFT - _CLASSIC
_MOST_LATER_STAGES = MAX_SOFT_STAGES - 1
_LEAST_SOFT_SIDE = 6
# The purpose of `Run.random`.
_ORDER = 0


def train_detector(
    data: Dataset | PathLike,
    backgrounds: Backgrounds = None,
    *,
    preset: str = "default",
    export: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    callback: Callback | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    card: Mapping[str, Any] | None = None,
    reading: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Detector:
    """Train a cascade.

    Parameters
    ----------
    data : Dataset or path
        Anything that `read_dataset` reads. Every object in its photos must be boxed or in an ignored region,
        because the rest of them is searched for negatives, unless ``mine_labelled=False``.
    backgrounds : path, Dataset or sequence, optional
        Images without the object: a folder, a bg.txt, or images. Labelled images are searched around their boxes.
    preset : {"default", "classic", "paper", "opencv"}
        A soft cascade, which is the fastest and most accurate kind; or a classic one with our settings, those of
        Viola and Jones, or the defaults of opencv_traincascade. ``export`` turns "default" into "classic".
    export : "opencv", optional
        Keep to what OpenCV can run, so that the model can be saved as .xml.
    seed, threads, progress, callback, checkpoint, resume, card
        As in `train_landmarker`, with a step for each stage.
    reading : dict, optional
        Options for `read_dataset`, if ``data`` is a path.
    **settings
        Changes to the preset; docs/training-detectors.md lists them.

    Returns
    -------
    Detector
        Its card says why training ``stopped``, and has each stage's figures.

    Examples
    --------
    Learn to find a dark square on noise:

    >>> images = np.random.default_rng(0).integers(100, 200, (20, 64, 64), np.uint8)
    >>> images[:, 20:36, 20:36] //= 4
    >>> data = mien.read_dataset(list(images), boxes=[(16, 16, 24, 24)] * 20)
    >>> detector = train_detector(data, preset="classic", window=(12, 12), stages=2, positives=100, negatives=100)
    >>> detector.classify([images[0, 16:40, 16:40], images[0, 40:, 40:]]).accepted
    array([ True, False])
    """
    chosen = _settings_for(preset, export, settings)
    with running(seed, threads, progress, callback, checkpoint, resume) as run:
        is_vec = isinstance(data, str | os.PathLike) and Path(data).suffix.lower() == ".vec"
        dataset, sources = _read_both(
            data, backgrounds, {"window": chosen.window if is_vec else None, **(reading or {})}
        )
        if not sources and not chosen.mine_labelled:
            raise DatasetError("there is nowhere to find negatives: give backgrounds, or set mine_labelled")
        dataset = dataset[run.random(_ORDER).permutation(len(dataset))]
        colour = isinstance(chosen, SoftSettings) and chosen.colour is not False
        budget = 1e6 * chosen.megapixels if isinstance(chosen, SoftSettings) else PIXEL_BUDGET
        labelled = load_scenes("Reading images", dataset.images, run, colour, budget)
        others = load_scenes("Reading backgrounds", sources, run, colour, budget)
        if isinstance(chosen, SoftSettings):
            orientations = orientations_of(
                np.concatenate([each.points for each in dataset if len(each.points)])
            )
            return SoftTrainer(labelled, orientations, others, chosen, dict(card or {}), run).train()
        as_opencv = bool(export) or preset == "opencv"
        return ClassicTrainer(labelled, others, chosen, as_opencv, dict(card or {}), run).train()


def _settings_for(
    preset: str, export: str | None, changes: Mapping[str, Any]
) -> ClassicSettings | SoftSettings:
    if export not in (None, "opencv"):
        raise ValueError(f"export must be 'opencv' or None, got {export!r}")
    if preset == "default" and export:
        preset = "classic"
    if preset == "default" and (wrong := _CLASSIC_ONLY & set(changes)):
        raise ValueError(
            f'{min(wrong)} is a setting of classic cascades; add preset="classic" (--preset classic)'
        )
    if preset != "default" and (wrong := _SOFT_ONLY & set(changes)):
        why = "export" if export else f"the preset {preset}"
        raise ValueError(f"{min(wrong)} is a setting of soft cascades, but {why} asks for a classic one")
    settings = choose(PRESETS, preset, changes, _WHAT_XML_HOLDS if export else {}, "OpenCV's XML")
    settings = replace(settings, window=None if settings.window is None else check_window(settings.window))
    if isinstance(settings, ClassicSettings):
        return replace(settings, stage_features=_counts("stage_features", settings.stage_features))
    if settings.window and min(settings.window) < _LEAST_SOFT_SIDE:
        raise ValueError(
            f"a soft cascade's window must be at least {_LEAST_SOFT_SIDE} a side, got {settings.window}"
        )
    if len(counts := _counts("stage_ferns", settings.stage_ferns)) > _MOST_LATER_STAGES:
        raise ValueError(f"stage_ferns may list up to {_MOST_LATER_STAGES} stages, got {len(counts)}")
    pixels = _counts("object_pixels", settings.object_pixels)
    if pixels and len(pixels) != len(counts) + 1:
        raise ValueError(f"object_pixels must list the scan and {len(counts)} later stage(s), got {pixels}")
    return replace(settings, stage_ferns=counts, object_pixels=tuple(pixels))


def _counts(name: str, given: Any) -> list[int]:
    counts = np.asarray(given)
    if counts.ndim != 1 or (counts.size and (counts.dtype.kind not in "iu" or counts.min() < 1)):
        raise ValueError(f"{name} must be a list of positive counts, got {given!r}")
    return list(counts.tolist())


def _read_both(
    data: Dataset | PathLike, backgrounds: Backgrounds, reading: Mapping[str, Any]
) -> tuple[Dataset, list[LabelledImage | ImageLike]]:
    """Check both before reporting either."""
    problems = []
    try:
        dataset = read_dataset(data, **reading)
    except DatasetError as error:
        problems.append(str(error))
    try:
        sources: list[Any] = []
        if isinstance(backgrounds, str | os.PathLike):
            sources += read_backgrounds(backgrounds)
        elif backgrounds is not None:
            given = list(backgrounds)
            plain = [each for each in given if not isinstance(each, LabelledImage)]
            sources += [each for each in given if isinstance(each, LabelledImage)]
            sources += read_backgrounds(plain) if plain else []
    except DatasetError as error:
        problems.append(str(error))
    if problems:
        raise DatasetError("\n".join(problems))
    if not dataset.object_count:
        raise DatasetError("no usable sample: the data has no object")
    return dataset, sources
