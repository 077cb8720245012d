"""The landmark trainer's outer loop."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from mien._base.files import PathLike
from mien._base.model import Card
from mien.errors import DatasetError
from mien.evaluation.point_errors import Normaliser, choose_normaliser, mean_error
from mien.formats.dataset import Dataset
from mien.formats.labels import read_dataset
from mien.landmarks.dlib_dat import DLIB_ARITHMETIC
from mien.landmarks.forests import Level, read_levels, with_levels
from mien.landmarks.landmarker import Landmarker
from mien.landmarks.leaf_codes import LEAF_BYTE_STEP, check_leaf_bytes
from mien.training.landmarks.level import LevelGrower
from mien.training.landmarks.objects import Objects, has_points, load_objects
from mien.training.landmarks.samples import Samples, completed_shapes, draw_samples, samples_from_mean
from mien.training.landmarks.settings import PRESETS, SAMPLES_STREAM, SPLIT_STREAM, STARTS_STREAM, Settings
from mien.training.landmarks.symmetry import mirror_partners
from mien.training.progress import Callback
from mien.training.run import Run, running
from mien.training.settings import choose
from mien.training.validation import Parts, Validation, split

_WHAT_DLIB_HOLDS = {"equalise": False, "rotate_leaves": False, "fit_starts": 1, "leaf_bytes": 0}
_OWN_ARITHMETIC = {"grey_formula": 0, "box_inset": 0, "clamps": 1}
_STORED_STARTS = 15
# By default each object gets as many starts as give this many samples, within these limits.
_AUTOMATIC_SAMPLES, _OVERSAMPLING_LIMITS = 72_000, (6, 400)
_OBJECTS_FOR_TRAINING_ERROR = 500


def train_landmarker(
    data: Dataset | PathLike,
    *,
    preset: str = "default",
    export: str | None = None,
    validation: Validation = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    callback: Callback | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    card: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Landmarker:
    """Train a landmark model.

    Parameters
    ----------
    data : Dataset or path
        Anything that `read_dataset` reads. Without boxes, the whole image is the box.
    preset : {"default", "paper", "dlib"}
        Our settings, those of Kazemi and Sullivan, or the defaults of dlib's trainer.
    export : "dlib", optional
        Keep to what dlib can run, so that the model can be saved as .dat.
    validation : Dataset, path or float, optional
        Data to measure the error on after each level, or the share of the images to keep out for that.
        With 0, all images train. The default is 5% and at most 100, or 0 in the presets that follow others.
    seed : int
        The same seed, data and settings give the same model, at any number of threads.
    threads : int, optional
        The default is all cores.
    progress : bool
        Show progress bars and each level's error on stderr.
    callback : callable, optional
        Called with a `Step` after each level.
    checkpoint : path, optional
        A file that is rewritten after each level.
    resume : bool
        Go on from the checkpoint, if it exists.
    card : dict, optional
        Entries for the model's card, such as ``data`` and ``terms``.
    **settings
        Changes to the preset; docs/training-landmarks.md lists them.

    Returns
    -------
    Landmarker

    Examples
    --------
    >>> faces = mien.find_faces("photo.jpg", min_size=80)
    >>> data = mien.read_dataset(["photo.jpg"], boxes=[faces.boxes], points=[faces.points[:, :17]])
    >>> mien.train_landmarker(data, levels=2, trees=8, validation=0)
    <Landmarker: 17 points, 2 levels>
    """
    chosen = _settings_for(preset, export, settings)
    with running(seed, threads, progress, callback, checkpoint, resume) as run:
        dataset = read_dataset(data)
        usable = dataset[[has_points(each) for each in dataset]]
        validation = validation if validation is not None or preset == "default" else 0
        parts = split(usable, validation, run.random(SPLIT_STREAM))
        return _Trainer(parts, chosen, bool(export), dict(card or {}), run).train()


def _settings_for(preset: str, export: str | None, changes: Mapping[str, Any]) -> Settings:
    if export not in (None, "dlib"):
        raise ValueError(f"export must be 'dlib' or None, got {export!r}")
    # Cao et al. shrink a fern's leaves by their sample counts alone.
    ferns = {"shrinkage": 1.0, "ridge": 1000.0} if changes.get("method", "trees") != "trees" else {}
    settings = choose(
        PRESETS, preset, {**ferns, **changes}, _WHAT_DLIB_HOLDS if export else {}, "dlib's format"
    )
    if settings.leaf_bytes:
        check_leaf_bytes(settings.leaf_bytes)
    return replace(settings, leaf_bytes=settings.leaf_bytes // LEAF_BYTE_STEP * LEAF_BYTE_STEP)


def _check_every_point_is_labelled(training: Dataset) -> None:
    if not len(training):
        raise DatasetError("no usable sample: no object has a labelled point")
    labelled = np.concatenate([each.weights for each in training]).any(axis=0)
    if not labelled.all():
        names = ", ".join(np.array(training.point_names)[~labelled][:20])
        raise DatasetError(f"no training image has a label for point(s) {names}")


class _Trainer:
    def __init__(self, parts: Parts, settings: Settings, for_dlib: bool, card: Card, run: Run) -> None:
        training, held_out = parts
        _check_every_point_is_labelled(training)
        self.run = run
        self.arrays: dict[str, Any] = (DLIB_ARITHMETIC if for_dlib else _OWN_ARITHMETIC) | {
            "equalises": settings.equalise,
            "rotates_leaves": settings.rotate_leaves,
            "default_starts": settings.fit_starts,
        }
        reading = self.arrays["grey_formula"], self.arrays["box_inset"], run
        self.objects = load_objects(training, *reading)
        self.held_out = load_objects(held_out, *reading) if any(map(has_points, held_out)) else None
        self.card = {
            "point_names": training.point_names,
            "whole_image": not training.has_boxes,
            "objects": len(self.objects),
            **card,
        }
        partners = mirror_partners(self.objects, settings.mirror, settings.mirror_map)
        if partners is not None:
            self.objects = self.objects.with_mirror_images(partners)
        automatic = int(np.clip(_AUTOMATIC_SAMPLES // len(self.objects), *_OVERSAMPLING_LIMITS))
        self.settings = replace(
            settings,
            oversampling=settings.oversampling or automatic,
            mirror=partners is not None,
            mirror_map=[] if partners is None else partners.tolist(),
        )
        self.card["training"] = {"seed": run.seed, **asdict(self.settings)}
        self.arrays["mean_shape"] = mean = self.objects.mean_shape()
        others = completed_shapes(self.objects)[
            np.resize(run.random(STARTS_STREAM).permutation(len(self.objects)), _STORED_STARTS)
        ]
        # Whole other shapes lie so far off that they fail more often than a median can repair.
        self.arrays["other_starts"] = (mean + others) / 2
        self.normaliser: Normaliser = choose_normaliser(None, mean, training.point_names, training.has_boxes)
        self.blank = self.model([])

    def model(self, levels: list[Level]) -> Landmarker:
        return Landmarker(with_levels(self.card, self.arrays, levels))

    def train(self) -> Landmarker:
        run, settings = self.run, self.settings
        mirrored = "with" if settings.mirror else "without"
        run.report.say(f"Training on {self.card['objects']:,} objects, {mirrored} mirror images")
        if self.held_out:
            run.report.say(
                f"Validating on {len(self.held_out):,}; errors are over {self.normaliser.description}"
            )
        saved = run.restore(
            {**self.card["training"], "box_inset": self.arrays["box_inset"]}, self.objects.arrays()
        )
        samples = draw_samples(self.objects, settings, run.random(SAMPLES_STREAM))
        with run.checking():
            levels = read_levels(saved) if saved else []
            model = self.model(levels)
        for index, level in enumerate(levels):
            self.advance(samples, index, level)
        for index in range(len(levels), settings.levels):

            def on_trees(done: int, before: int = index * settings.trees) -> None:
                run.report.advance("Growing trees", before + done, settings.levels * settings.trees)

            grower = LevelGrower(index, self.blank, samples, settings, run)
            levels.append(grower.grow(on_trees))
            del grower  # It holds the pixels and residuals of every sample.
            self.advance(samples, index, levels[-1])
            model = self.model(levels)
            levels = read_levels(model.arrays)  # Views, so that the leaves are held once.
            run.save(model.arrays)
            run.report.step("level", index + 1, self.figures(model), model)
        return model

    def advance(self, samples: Samples, index: int, level: Level) -> None:
        samples.engine.advance(self.model([level])._model, samples.shapes, self.run.threads)
        # After a quarter of the levels, what still differs between originals and mirror images is the labelling.
        if self.settings.mirror and index + 1 >= self.settings.levels / 4:
            samples.cancel_mirror_bias()

    def figures(self, model: Landmarker) -> dict[str, float]:
        figures = {"training_error": self.error(model, self.objects.first(_OBJECTS_FOR_TRAINING_ERROR))}
        if self.held_out:
            figures["validation_error"] = self.error(model, self.held_out)
        return figures

    def error(self, model: Landmarker, objects: Objects) -> float:
        samples = samples_from_mean(objects, model.mean_shape)
        samples.engine.advance(model._model, samples.shapes, self.run.threads)
        sizes, boxes = objects.sizes[:, None], np.tile(objects.sizes, 2)
        return mean_error(
            samples.shapes * sizes, objects.shapes * sizes, objects.weights, self.normaliser, boxes
        )
