"""The soft cascade trainer's outer loop."""

import math
from dataclasses import replace

import numpy as np

from mien._base.model import Card
from mien._base.workers import map_on_threads
from mien._engine import CODE_STEP, FERNS_PER_CHECK, MAX_WINDOW_CELLS, SearchDepth
from mien.detection.detector import Detector
from mien.detection.soft import PIXELS_PER_CELL, Floats, PatchGeometry, SoftCascade
from mien.training.appearance import looks_symmetric, mean_picture
from mien.training.cascades.base import CascadeTrainer
from mien.training.cascades.positives import MOST_AVERAGED, choose_window, plain_windows
from mien.training.cascades.scenes import Scene
from mien.training.cascades.settings import SoftSettings
from mien.training.cascades.soft.later_stage import LaterStageTrainer
from mien.training.cascades.soft.orientation import Orientations
from mien.training.cascades.soft.photos import Photos, Places
from mien.training.cascades.soft.samples import SampleStream, Task
from mien.training.cascades.soft.scan_stage import ScanTrainer
from mien.training.cascades.soft.variation import no_variations
from mien.training.run import Run

# In the scan's patches an object spans at most this many pixels. Each stage sees it larger by its factor of detail.
_MOST_SCAN_PIXELS, _DETAIL_BY_STAGE = 20.0, (1.0, 1.2, 2.0)
_LEAST_CELLS = 4
_COPIES_PER_OBJECT, _LEAST_POSITIVES, _MOST_NEGATIVES_PER_POSITIVE = 60, 5000, 3
# A stage before the last sees many more candidates, so its codes are short.
_MOST_EARLY_VIEWS = CODE_STEP // 2
# The IoUs between which a pose goes from off its object to on it. The scan's candidates are held to less.
_OVERLAPS_AFTER_SCAN, _OVERLAPS = (0.2, 0.4), (0.3, 0.55)
# Each later stage leaves about this share of the errors of the scan.
_ERRORS_LEFT = 0.6
# Taken off the score of an object on its side, if any roll is sought, and for each halving below the window.
_ROLL_PENALTY, _SIZE_PENALTY = 1.6, 1.0
# The default `roll`. A scan for any roll turns by quarters, so it must know objects up to 45 degrees either way.
_ROLL, _ROLL_BETWEEN_QUARTERS = 4.0, 25.0
# Rates and thresholds are measured on about this many patches.
_MEASURED = 20_000
# The default threshold is set on enough searches to expect this many false positives.
_CALIBRATING_COUNT, _MOST_CALIBRATING_SEARCHES = 20, 4000
# The purposes of `Run.random`.
_SPLIT, _SCAN, _MINING, _LATER_STAGE, _CALIBRATING = range(1, 6)
# A checkpoint's digest leaves these settings out while they have their defaults, as that of mien 0.2 did.
_NEWER_SETTINGS = (
    "views", "passes", "colour", "grey_share", "covered_share", "any_roll_from", "scale_factor", "object_pixels",
    "megapixels",
)  # fmt: skip


class SoftTrainer(CascadeTrainer[SoftCascade]):
    FIGURES = ("ferns", "detection_rate", "false_positives_before", "neutral_score")

    def __init__(
        self,
        labelled: list[Scene],
        orientations: Orientations,
        others: list[Scene],
        given: SoftSettings,
        card: Card,
        run: Run,
    ) -> None:
        objects = [(scene, box) for scene in labelled for box in scene.objects]
        self.window = window = given.window or choose_window(np.array([box for _, box in objects]))
        plain = plain_windows(objects[:MOST_AVERAGED], window)
        are_crops = np.mean([scene.is_filled_by(box) for scene, box in objects]) > 0.5
        searched = others + labelled if given.mine_labelled else others
        usual_roll = _ROLL_BETWEEN_QUARTERS if given.any_roll_from else _ROLL
        settings = replace(
            given,
            window=window,
            mirror=looks_symmetric(plain) if given.mirror is None else bool(given.mirror),
            context=(0.0 if are_crops else 0.25) if given.context is None else given.context,
            roll=usual_roll if given.roll is None else given.roll,
            colour=_mostly_in_colour(labelled, searched) if given.colour is None else bool(given.colour),
        )
        arrays = {
            "scale_factor": settings.scale_factor,
            "min_score": 0.0,
            "any_roll_from": settings.any_roll_from,
            "roll_penalty": _ROLL_PENALTY if settings.any_roll_from else 0,
            "size_penalty": _SIZE_PENALTY,
            "turns_boxes": 1,
            "mean_positive": mean_picture(plain),
        }
        super().__init__(run, SoftCascade(window), settings, {"objects": len(objects), **card}, arrays)
        unchanged = {name for name in _NEWER_SETTINGS if getattr(given, name) == getattr(SoftSettings, name)}
        self.restore(
            [
                orientations.rolls,
                orientations.facings,
                *(array for scene in others + labelled for array in scene.arrays()),
            ],
            {name: value for name, value in self.card["training"].items() if name not in unchanged},
        )
        positives = min(settings.positives, max(_COPIES_PER_OBJECT * len(objects), _LEAST_POSITIVES))
        negatives = min(settings.negatives, _MOST_NEGATIVES_PER_POSITIVE * positives)
        self.settings = replace(settings, positives=positives, negatives=negatives)
        self.photos = Photos(labelled, orientations, others, self.settings, run, _SPLIT)

    def train(self) -> Detector:
        self.announce(", in colour" if self.settings.colour else "")
        count = 1 + len(self.settings.stage_ferns)
        for index in range(len(self.history), count):
            self.run.report.advance("Stages", index, count)
            if index:
                self.add_later_stage(index)
            elif not self.add_scan():
                break
        # The later stages are trained even then, because they also move boxes onto their objects.
        if not self.history or self.history[0]["ferns"] + FERNS_PER_CHECK <= self.settings.scan_ferns:
            return self.finish("negatives ran out; more backgrounds would let the scan go on")
        return self.finish(f"it has the {count} stage(s) asked for")

    def geometry(self, index: int) -> PatchGeometry:
        """Choose a stage's patch: the window with its context, at the stage's detail, within the engine's limits."""
        settings, size = self.settings, np.sqrt(np.prod(self.window))
        # Only a square window can be turned by a quarter.
        shape = np.ones(2) if settings.any_roll_from else np.array(self.window) / size
        cells_per_pixel = shape * (1 + (settings.context or 0)) / PIXELS_PER_CELL
        pixels = min(0.9 * size, _MOST_SCAN_PIXELS) * _DETAIL_BY_STAGE[min(index, len(_DETAIL_BY_STAGE) - 1)]
        pixels = settings.object_pixels[index] if settings.object_pixels else round(pixels)
        pixels = float(max(min(pixels, MAX_WINDOW_CELLS / cells_per_pixel.max()), 4))
        columns, rows = (
            (cells_per_pixel * pixels).round().clip(_LEAST_CELLS, MAX_WINDOW_CELLS).astype(int).tolist()
        )
        return PatchGeometry(columns, rows, pixels, bool(settings.colour))

    def record(self, cascade: SoftCascade, detection_rate: float, rate_before: float, neutral: float) -> None:
        """``neutral`` is the least score that the model should accept by default."""
        self.arrays["min_score"] = neutral
        figures = len(cascade.stages[-1].tests), detection_rate, rate_before, neutral
        self.record_stage(cascade, dict(zip(self.FIGURES, figures, strict=True)))

    def add_scan(self) -> bool:
        trainer = ScanTrainer(self.photos, self.geometry(0), self.settings, self.run, _SCAN)
        if trained := trainer.train(self.cascade, self.detector):
            assert trained.cascade.rejections is not None
            last_rejection = float(trained.cascade.rejections[0, -1] * trained.cascade.stages[0].score_unit)
            self.record(*trained, last_rejection)
        return trained is not None

    def task(self, index: int) -> Task:
        settings = self.settings
        # The scan's candidates are off by up to a cell, and by about half a step in scale.
        shift = 1.6 / self.cascade.stages[0].geometry.object_pixels
        errors = np.array(
            [shift, shift, 0.58 * np.log(settings.scale_factor), 1.25 * np.radians(settings.roll or 0)]
        )
        return Task(
            errors=errors if index == 1 else _ERRORS_LEFT * errors,
            overlaps=_OVERLAPS_AFTER_SCAN if index == 1 < len(settings.stage_ferns) else _OVERLAPS,
            positive_share=settings.positives / (settings.positives + settings.negatives),
            follows_scan=index == 1,
            is_repeated=index == len(settings.stage_ferns) and settings.looks > 1,
        )

    def add_later_stage(self, index: int) -> None:
        settings, photos, geometry = self.settings, self.photos, self.geometry(index)
        random = self.run.random(_LATER_STAGE, index)
        mined, rate = photos.mine(
            self.detector(self.cascade), SearchDepth.CANDIDATES, settings.negatives, _MINING, index
        )
        # Where the stages so far leave few false positives, easy negatives still teach what an object is not.
        easy = photos.random_negatives(max(settings.negatives // 10 - len(mined.poses), 100), random)
        pool = Places.join([mined, easy])
        stream = SampleStream(photos, pool, self.task(index), geometry, settings, random)
        views = (
            settings.views if index == len(settings.stage_ferns) else min(settings.views, _MOST_EARLY_VIEWS)
        )
        trainer = LaterStageTrainer(
            geometry, CODE_STEP * math.ceil(2 * views / CODE_STEP), views, settings, self.run, random
        )
        samples = int(settings.passes * (settings.positives + settings.negatives))
        trainer.train(stream, settings.stage_ferns[index - 1] + settings.move_ferns, samples)

        def scores_of(places: Places) -> Floats:
            some = places.take(np.sort(random.permutation(len(places.poses))[:_MEASURED]))
            patches = np.empty((len(some.poses), geometry.engine.bytes), np.uint8)
            photos.cut(geometry, some.photos, some.poses, no_variations(len(patches)), patches)
            return trainer.scores(patches)

        # A score of 0 is an even chance, and a candidate that has one always goes on.
        threshold = min(
            float(np.quantile(scores_of(pool.take(stream.is_negative)), 1 - settings.pass_share)), 0
        )
        passed = (
            scores_of(Places(photos.owners, photos.objects, photos.objects[:, 0]).take(photos.weights > 0))
            >= threshold
        )
        stage = replace(trainer.stage(), threshold=threshold)
        self.record(
            replace(self.cascade, stages=(*self.cascade.stages, stage)), float(passed.mean()), rate, 0
        )

    def finish(self, reason: str) -> Detector:
        """Set the default threshold: no lower than the neutral score, and as high as `false_positives` needs."""
        settings, photos = self.settings, self.photos
        if len(self.cascade.stages) > 1:
            *earlier, last = self.cascade.stages
            last = replace(
                last,
                iterations=settings.looks,
                settling=int(settings.looks > 2),
                mirrors=bool(settings.mirror),
            )
            self.cascade = replace(self.cascade, stages=(*earlier, last))
        detector, neutral = super().finish(reason), self.history[-1]["neutral_score"]
        order = self.run.random(_CALIBRATING).permutation(photos.unseen).tolist()

        def false_scores(number: int, _threads: int) -> tuple[Floats, float]:
            photo, phase = order[number % len(order)], self.run.random(_CALIBRATING, number).random()
            found, _ = photos.search(detector, photo, SearchDepth.OBJECTS, 1, phase)
            pixels = photos.pixels_in(photo) * settings.scale_factor ** (2 * phase)
            return found.scores[photos.match(found.photos, found.poses).are_negatives], pixels

        rate = settings.false_positives / 1e6
        needed = _CALIBRATING_COUNT / rate / np.mean([photos.pixels_in(each) for each in order])
        searches = min(int(needed) + 8, _MOST_CALIBRATING_SEARCHES)
        scores, pixels = zip(*map_on_threads(false_scores, range(searches), self.run.threads), strict=True)
        too_many = np.sort(np.concatenate(scores))[::-1][int(rate * sum(pixels)) :]
        # Adding half of the last digit rounds upward.
        return detector.with_min_score(round(float(too_many.max(initial=neutral)) + 0.005, 2))


def _mostly_in_colour(labelled: list[Scene], searched: list[Scene]) -> bool:
    """If only the objects or only the backgrounds had colour, a model would tell them apart by that."""
    objects = [(each, len(each.objects)) for each in labelled]
    # A crop is all object, so its colour says nothing of the negatives'.
    backgrounds = [(each, each.pixels.size) for each in searched if not each.is_crop]
    return all(
        sum(weight if scene.chroma else -weight for scene, weight in side) > 0
        for side in (objects, backgrounds)
    )
