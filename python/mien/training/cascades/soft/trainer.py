"""The soft cascade trainer's outer loop."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from mien._base.model import Card
from mien._base.workers import map_on_threads
from mien._engine import FERNS_PER_CHECK, MAX_WINDOW_CELLS
from mien.detection.detector import Detector
from mien.detection.soft import PIXELS_PER_CELL, Ferns, Floats, PatchGeometry, SoftCascade, SoftStage
from mien.evaluation.matching import iou
from mien.imaging.images import Pixels
from mien.training.appearance import looks_symmetric, mean_picture
from mien.training.cascades.base import CascadeTrainer
from mien.training.cascades.mining import Mined, Miner, Search
from mien.training.cascades.positives import MOST_AVERAGED, choose_window, plain_windows
from mien.training.cascades.scenes import Scene
from mien.training.cascades.settings import SoftSettings
from mien.training.cascades.soft.boosting import Booster
from mien.training.cascades.soft.orientation import Orientations
from mien.training.cascades.soft.samples import Copies, Sample, facing_right, sample_of, variants
from mien.training.cascades.soft.search import FernSearch
from mien.training.cascades.soft.variation import vary_view
from mien.training.run import Run

_SCALE_FACTOR = 1.25
# In the scan's patches an object spans at most this many pixels. Each stage sees it larger by its factor of detail.
_MOST_SCAN_PIXELS, _DETAIL_BY_STAGE = 20.0, (1.0, 1.2, 2.0)
_LEAST_CELLS = 4
_COPIES_PER_OBJECT, _LEAST_POSITIVES, _MOST_SCAN_POSITIVES = 60, 5000, 200_000
# With fewer held-out objects than this, the rejections are set on the training objects.
_LEAST_HELD_OUT = 20
_MAX_OVERLAP, _MOST_VIEWS = 0.3, 4000
# The score that a leaf of 1 is worth in the scan.
_SCAN_UNIT = 1 / 64
# The learning rates of the later stages.
_CLASSIFIER_RATE, _REGRESSOR_RATE = 0.3, 0.15
# A later stage mines anew before each of these shares of its ferns.
_PHASES = (0.125, 0.25, 0.625)
_FERNS_PER_ROUND = 32
# The standard deviations by which the scan's candidates miss their objects: in x, in y and in scale.
_PEAK_ERRORS = (0.055, 0.055, 0.11)
# A regressor does better on its training objects than on new ones, so this noise is added to where it leaves them.
_EXTRA_ERRORS = (0.01, 0.01, 0.015, 0.02)
_LEAST_NEGATIVES = 50
# The scan compares sums in 16 bits, so rejections stay within this.
_WIDEST_SUM = 16_000
# Rates and thresholds are measured on about this many patches.
_MEASURED = 20_000
# The default threshold is set on enough views, of this many pixels each, to expect this many false positives.
_CALIBRATING_PIXELS, _CALIBRATING_COUNT, _MOST_CALIBRATING_VIEWS = 300_000, 20, 2000
# The purposes of `Run.random`.
_VARIANTS, _POSITIVES, _MINING, _CLASSIFIER, _REGRESSOR, _SPLIT, _CALIBRATING = range(1, 8)


def learning_rate(done: int) -> float:
    """Return the scan's rate after ``done`` checks. It starts high, so that the first few ferns reject most windows."""
    return float(1.2 / (1 + done) ** 0.45)


class SoftTrainer(CascadeTrainer[SoftCascade]):
    FIGURES = ("ferns", "detection_rate", "false_positives_before", "neutral_score")

    def __init__(
        self,
        labelled: list[Scene],
        orientations: Orientations,
        others: list[Scene],
        settings: SoftSettings,
        card: Card,
        run: Run,
    ) -> None:
        objects = [(scene, box) for scene in labelled for box in scene.objects]
        self.window = window = settings.window or choose_window(np.array([box for _, box in objects]))
        plain = plain_windows(objects[:MOST_AVERAGED], window)
        are_crops = np.mean([scene.is_filled_by(box) for scene, box in objects]) > 0.5
        mirror = looks_symmetric(plain) if settings.mirror is None else bool(settings.mirror)
        context = (0.0 if are_crops else 0.25) if settings.context is None else settings.context
        self.settings = replace(settings, window=window, mirror=mirror, context=context)
        random = run.random(_VARIANTS)
        self.samples = [
            variant
            for (scene, box), roll, facing in zip(objects, *orientations, strict=True)
            for variant in variants(sample_of(scene, box, roll, facing, window), window, mirror, random)
        ]
        held_objects = int(settings.validation * len(objects))
        # So many of the first samples are kept out of the scan's boosting.
        self.held_out = (
            held_objects * len(self.samples) // len(objects) if held_objects >= _LEAST_HELD_OUT else 0
        )
        self.positives = min(settings.positives, max(_COPIES_PER_OBJECT * len(objects), _LEAST_POSITIVES))
        searched = others + labelled if settings.mine_labelled else others
        is_unseen = run.random(_SPLIT).permutation(len(searched)) < int(settings.validation * len(searched))
        seen, unseen = list(compress(searched, ~is_unseen)), list(compress(searched, is_unseen))
        self.miner, self.unseen_miner = Miner(seen, window, run), Miner(unseen or seen, window, run)
        arrays = {"scale_factor": _SCALE_FACTOR, "min_score": 0.0, "mean_positive": mean_picture(plain)}
        super().__init__(
            run, SoftCascade(window, ()), self.settings, {"objects": len(objects), **card}, arrays
        )
        self.restore([*orientations, *(array for scene in others + labelled for array in scene.arrays())])

    def train(self) -> Detector:
        self.announce()
        count = 1 + len(self.settings.stage_ferns)
        for index in range(len(self.history), count):
            self.run.report.advance("Stages", index, count)
            if not (self.add_later_stage(index) if index else self.add_scan()):
                return self.finish(
                    "negatives ran out; more backgrounds or a greater mining_effort would let it go on"
                )
        return self.finish(f"it has the {count} stage(s) asked for")

    def with_stage(self, stage: SoftStage) -> SoftCascade:
        return replace(self.cascade, stages=(*self.cascade.stages, stage))

    def geometry(self, index: int) -> PatchGeometry:
        """Choose a stage's patch: the window with its context, at the stage's detail, within the engine's limits."""
        size = np.sqrt(np.prod(self.window))
        cells_per_pixel = np.array(self.window) / size * (1 + (self.settings.context or 0)) / PIXELS_PER_CELL
        pixels = min(0.9 * size, _MOST_SCAN_PIXELS) * _DETAIL_BY_STAGE[min(index, len(_DETAIL_BY_STAGE) - 1)]
        pixels = float(max(min(round(pixels), MAX_WINDOW_CELLS / cells_per_pixel.max()), 4))
        columns, rows = (
            (cells_per_pixel * pixels).round().clip(_LEAST_CELLS, MAX_WINDOW_CELLS).astype(int).tolist()
        )
        return PatchGeometry(columns, rows, pixels)

    def booster(self, geometry: PatchGeometry, ferns: int, *stream: int) -> Booster:
        random, threads, done = self.run.random(*stream), self.run.threads, 0

        def on_ferns(count: int) -> None:
            nonlocal done
            self.run.report.advance("Growing ferns", done := done + count, ferns)

        search = FernSearch(geometry, self.settings.search_tests, random, threads)
        return Booster(geometry, search, self.settings.search_samples, random, threads, on_ferns)

    def mine(self, cascade: SoftCascade, wanted: int, rate: float, *stream: int) -> Mined:
        patch_bytes, views = cascade.stages[-1].geometry.engine.bytes, min(_MOST_VIEWS, wanted // 10 + 1)
        search = Search(patch_bytes, _MAX_OVERLAP, views, self.settings.mining_effort, vary_view)
        return self.miner.mine(self.detector(cascade), search, wanted, rate, (_MINING, *stream))

    def record(self, cascade: SoftCascade, detection_rate: float, rate_before: float, neutral: float) -> None:
        """``neutral`` is the score at which the two classes balance."""
        self.arrays["min_score"] = neutral
        figures = len(cascade.stages[-1].classifier), detection_rate, rate_before, neutral
        self.record_stage(cascade, dict(zip(self.FIGURES, figures, strict=True)))

    def add_scan(self) -> bool:
        """Double the ferns again and again, each time on the windows that those so far let through.

        Returns False if there were too few negatives to start.
        """
        settings, geometry, random = self.settings, self.geometry(0), self.run.random(_POSITIVES, 0)
        count, checks = min(self.positives, _MOST_SCAN_POSITIVES), settings.scan_ferns // FERNS_PER_CHECK
        patches = np.empty((2 * count, geometry.engine.bytes), np.uint8)
        # Objects that the ferns have learnt would pass too easily to set rejections on.
        unseen = np.empty((min(count, 2 * _MEASURED), geometry.engine.bytes), np.uint8)
        self.cut_windows(self.samples[self.held_out :], geometry, patches[:count], random)
        self.cut_windows(self.samples[: self.held_out] or self.samples, geometry, unseen, random)
        booster = self.booster(geometry, settings.scan_ferns, _CLASSIFIER, 0)
        classifier, rate, neutral = Ferns.empty(_SCAN_UNIT), 1.0, 0.0
        cascade, passed = SoftCascade(self.window, (SoftStage(geometry, classifier),)), 1.0
        while (done := len(cascade.rejections)) < checks:
            mined = self.mine(cascade, min(count, settings.negatives), rate, 0, done)
            if len(mined.windows) < _LEAST_NEGATIVES:
                break
            rate, end = mined.rate, count + len(mined.windows)
            patches[count:end] = mined.windows
            added = FERNS_PER_CHECK * min(max(done, 1), checks - done)
            per_round = int(np.clip(added // 4, 2, 16))
            classifier, neutral = booster.grow_classifier(
                classifier, patches[:end], count, added, per_round, learning_rate(done)
            )
            rejections, passed = self.rejections(geometry, classifier, unseen)
            cascade = SoftCascade(self.window, (SoftStage(geometry, classifier),), rejections)
        if cascade.rejections:
            self.record(cascade, passed, rate, neutral)
        return bool(cascade.rejections)

    def cut_windows(
        self, samples: list[Sample], geometry: PatchGeometry, patches: Pixels, random: np.random.Generator
    ) -> None:
        """Cut positives that miss their objects by as much as the scan's nearest window can."""
        copies = Copies(samples, len(patches), random, self.run.threads)
        # Windows are two pixels apart, so the nearest is off by up to one, and by up to half a step in scale.
        limits = np.array([1.1 / geometry.object_pixels] * 2 + [np.log(_SCALE_FACTOR) / 2])
        errors = np.column_stack(
            [random.uniform(-limits, limits, (len(patches), 3)), self.turns(len(patches), random)]
        )
        copies.disturb(self.settings.jitter * errors)
        copies.cut(geometry, patches)

    def rejections(
        self, geometry: PatchGeometry, classifier: Ferns, positives: Pixels
    ) -> tuple[tuple[int, ...], float]:
        """The least sum at each check, and the share of the positives that pass them all."""
        # Early rejections save the most time, so they get most of the misses.
        misses = 1 / (np.arange(self.settings.scan_ferns // FERNS_PER_CHECK) + 3)
        misses *= self.settings.scan_misses / misses.sum()
        alive, sums, least = np.arange(len(positives)), np.zeros(len(positives)), []
        for first, share in zip(range(0, len(classifier), FERNS_PER_CHECK), misses, strict=False):
            ferns = classifier[first : first + FERNS_PER_CHECK]
            sums += geometry.sums(ferns, positives, self.run.threads, alive)[:, 0] / _SCAN_UNIT
            least.append(int(np.quantile(sums, share, method="lower").clip(-_WIDEST_SUM, _WIDEST_SUM)))
            alive, sums = alive[sums >= least[-1]], sums[sums >= least[-1]]
        return tuple(least), len(alive) / len(positives)

    def turns(self, count: int, random: np.random.Generator) -> NDArray[np.float64]:
        return random.normal(0, np.radians(self.settings.roll), count)

    def add_later_stage(self, index: int) -> bool:
        """Train a regressor, and then a classifier in phases. Returns False if there were too few negatives."""
        settings, geometry, count = self.settings, self.geometry(index), self.positives
        stage = SoftStage(geometry, Ferns.empty(_CLASSIFIER_RATE / 100), sides=2 if settings.mirror else 1)
        per_phase = max(min(settings.negatives, 2 * count) // len(_PHASES), 2 * _LEAST_NEGATIVES)
        expected = self.history[-1]["false_positives_before"] * settings.pass_share
        mined = self.mine(self.with_stage(stage), per_phase, expected, index, 0)
        if len(mined.windows) < _LEAST_NEGATIVES and index == 1:
            # The scan leaves next to no false positives, but its boxes are coarse and still need a regressor. So the
            # stage is trained on the easier negatives of a scan that rejects nothing.
            lax = replace(self.with_stage(stage), rejections=(-_WIDEST_SUM,) * len(self.cascade.rejections))
            mined = self.mine(lax, per_phase, expected, index, len(_PHASES))
        if len(mined.windows) < _LEAST_NEGATIVES:
            return False
        # The threshold is set on negatives that the ferns have not seen.
        unseen, fresh = np.split(mined.windows, [min(len(mined.windows) // 10, _MEASURED)])
        rate = mined.rate * settings.pass_share
        patches = np.empty((count + len(_PHASES) * per_phase, geometry.engine.bytes), np.uint8)
        moves = self.cut_positives(geometry, patches[:count], index)
        if settings.move_ferns:
            booster = self.booster(geometry, settings.move_ferns, _REGRESSOR, index)
            regressor = booster.grow_regressor(
                patches[:count], moves, settings.move_ferns, _FERNS_PER_ROUND, _REGRESSOR_RATE
            )
            stage = replace(stage, regressor=regressor)
        booster, end = self.booster(geometry, settings.stage_ferns[index - 1], _CLASSIFIER, index), count
        for phase, ferns in enumerate(_ferns_by_phase(settings.stage_ferns[index - 1])):
            if phase:
                fresh = self.mine(self.with_stage(stage), per_phase, rate, index, phase).windows
            patches[end : end + len(fresh)] = fresh
            end += len(fresh)
            classifier, neutral = booster.grow_classifier(
                stage.classifier, patches[:end], count, ferns, _FERNS_PER_ROUND, _CLASSIFIER_RATE
            )
            stage = replace(stage, classifier=classifier)
            scores, _ = self.with_stage(stage).predict_last_stage(unseen, self.run.threads)
            threshold = min(float(np.quantile(scores, 1 - settings.pass_share)), neutral)
            stage = replace(stage, threshold=threshold)
        scores, _ = self.with_stage(stage).predict_last_stage(
            patches[:count], self.run.threads, count // _MEASURED + 1
        )
        self.record(self.with_stage(stage), (scores >= stage.threshold).mean(), mined.rate, neutral)
        return True

    def cut_positives(self, geometry: PatchGeometry, patches: Pixels, index: int) -> Floats:
        """Cut where the stages so far would leave a candidate, and return the moves that are still to be made."""
        random, count = self.run.random(_POSITIVES, index), len(patches)
        samples = facing_right(self.samples) if self.settings.mirror else self.samples
        copies = Copies(samples, count, random, self.run.threads)
        errors = np.column_stack([random.normal(0, _PEAK_ERRORS, (count, 3)), self.turns(count, random)])
        copies.disturb(self.settings.jitter * errors)
        for end in range(2, index + 1):
            copies.follow(replace(self.cascade, stages=self.cascade.stages[:end]), patches)
        if index > 1:
            copies.disturb(self.settings.jitter * random.normal(0, _EXTRA_ERRORS, (count, 4)))
        copies.cut(geometry, patches)
        return copies.moves_left()

    def finish(self, reason: str) -> Detector:
        """Set the default threshold: no lower than where the classes balance, and as high as the target needs."""
        if len(self.cascade.stages) > 1:
            *earlier, last = self.cascade.stages
            self.cascade = replace(
                self.cascade, stages=(*earlier, replace(last, iterations=self.settings.looks))
            )
        detector, neutral = super().finish(reason), self.history[-1]["neutral_score"]

        def false_scores(number: int, _threads: int) -> tuple[Floats, int]:
            view = self.unseen_miner.view(_CALIBRATING_PIXELS, self.run.random(_CALIBRATING, number))
            found = detector.detect(view.pixels, min_score=neutral, threads=1)
            is_on_object = (iou(found.boxes, view.objects) > _MAX_OVERLAP).any(axis=1)
            is_ignored = iou(found.boxes, view.ignored).any(axis=1)
            return found.scores[~(is_on_object | is_ignored)], view.pixels.size

        rate = self.settings.false_positives / 1e6
        views = min(int(_CALIBRATING_COUNT / rate / _CALIBRATING_PIXELS) + 8, _MOST_CALIBRATING_VIEWS)
        scores, pixels = zip(*map_on_threads(false_scores, range(views), self.run.threads), strict=True)
        too_many = np.sort(np.concatenate(scores))[::-1][int(rate * sum(pixels)) :]
        # Adding half of the last digit rounds upward.
        return detector.with_min_score(round(float(too_many.max(initial=neutral)) + 0.005, 2))


def _ferns_by_phase(ferns: int) -> Iterator[int]:
    ends = np.ceil(np.cumsum(_PHASES) * ferns).astype(int)
    return (count for count in np.diff(ends, prepend=0).tolist() if count)
