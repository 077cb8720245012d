"""The soft cascade trainer's outer loop."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mien._base.model import pack
from mien._base.workers import map_on_threads
from mien.detection.detector import SOFT_KIND, Detector
from mien.detection.soft import FERNS_PER_CHECK, Ferns, Frame, SoftStage, SoftStages
from mien.errors import DatasetError
from mien.evaluation.matching import iou
from mien.imaging.images import Pixels
from mien.training.appearance import looks_symmetric, mean_picture
from mien.training.cascades.mining import Mined, Miner, Search
from mien.training.cascades.positives import choose_window, plain_windows
from mien.training.cascades.scenes import Scene
from mien.training.cascades.settings import SoftSettings
from mien.training.cascades.soft.bearings import Bearings
from mien.training.cascades.soft.boosting import Booster
from mien.training.cascades.soft.objects import Copies, Sighting, facing_right, sight, variants
from mien.training.cascades.soft.search import FernSearch
from mien.training.cascades.soft.variation import vary_view
from mien.training.run import Run

_SCALE_FACTOR = 1.25
# An object's span in the patches of each stage, against that of the scan, which is at most this many pixels.
_DETAIL, _MOST_SCAN_PIXELS = (1.0, 1.2, 2.0), 20.0
_MOST_CELLS = 64
_COPIES_PER_OBJECT, _MOST_SCAN_POSITIVES, _LEAST_HELD_OUT = 60, 200_000, 20
_MAX_OVERLAP, _VIEWS = 0.3, 4000
_SCAN_UNIT, _JUDGE_STEP, _MOVE_STEP = 1 / 64, 0.3, 0.15
# A later stage mines anew before each of these shares of its ferns.
_PHASES = (0.125, 0.25, 0.625)
_FERNS_PER_ROUND = 32
# How far the scan's peaks lie from their objects: in x and y, and in scale.
# A stage has learnt the training objects, so a little is added to its errors on them.
_PEAK_ERRORS, _EXTRA_ERRORS = (0.055, 0.055, 0.11), (0.01, 0.01, 0.015, 0.02)
_LEAST_NEGATIVES = 50
# The scan compares sums in 16 bits.
_WIDEST_SUM = 16_000
_MEASURED = 20_000
# The default threshold is set where this many false positives are expected, in views of this many pixels.
_CALIBRATING_COUNT, _CALIBRATING_PIXELS, _MOST_CALIBRATING_VIEWS = 20, 300_000, 2000
_VARIANTS, _POSITIVES, _MINING, _JUDGING, _MOVING, _SPLIT, _CALIBRATING = range(1, 8)
_FIGURES = ("ferns", "detection_rate", "false_positives_before", "neutral_score")


class SoftTrainer:
    def __init__(
        self,
        labelled: list[Scene],
        bearings: Bearings,
        others: list[Scene],
        settings: SoftSettings,
        card: dict[str, Any],
        run: Run,
    ) -> None:
        self.run = run
        objects = [(scene, box) for scene in labelled for box in scene.objects]
        self.window = settings.window or choose_window(np.array([box for _, box in objects]))
        plain = plain_windows(objects[:5000], self.window)
        are_crops = np.mean([scene.is_filled_by(box) for scene, box in objects]) > 0.5
        self.settings = settings = replace(
            settings,
            window=self.window,
            mirror=looks_symmetric(plain) if settings.mirror is None else bool(settings.mirror),
            context=(0.0 if are_crops else 0.25) if settings.context is None else settings.context,
        )
        random = run.random(_VARIANTS)
        self.sightings = [
            variant
            for (scene, box), roll, facing in zip(objects, *bearings, strict=True)
            for variant in variants(
                sight(scene, box, roll, self.window)._replace(facing=facing),
                self.window,
                bool(settings.mirror),
                random,
            )
        ]
        held_out = int(settings.validation * len(objects))
        self.held_out = held_out * (held_out >= _LEAST_HELD_OUT) * len(self.sightings) // len(objects)
        self.positives = min(settings.positives, max(_COPIES_PER_OBJECT * len(objects), 5000))
        searched = others + labelled * settings.mine_labelled
        is_unseen = run.random(_SPLIT).permutation(len(searched)) < int(settings.validation * len(searched))
        seen, unseen = (
            [scene for scene, held in zip(searched, is_unseen, strict=True) if held == side]
            for side in (False, True)
        )
        self.miner, self.unseen_miner = Miner(seen, self.window, run), Miner(unseen or seen, self.window, run)
        self.arrays = {"scale_factor": _SCALE_FACTOR, "mean_positive": mean_picture(plain)}
        self.card = {"objects": len(objects), **card, "training": {"seed": run.seed, **asdict(settings)}}
        self.cascade = SoftStages(self.window, ())
        self.history: list[dict[str, float]] = []
        data = [*bearings, *(array for scene in others + labelled for array in scene.arrays())]
        if saved := run.restore(self.card["training"], data):
            with run.checking():
                self.cascade = SoftStages.unpack(Detector(pack(SOFT_KIND, {}, saved)).arrays)
                rows = saved["history"].reshape(len(self.cascade.stages), len(_FIGURES)).tolist()
            self.history = [dict(zip(_FIGURES, row, strict=True)) for row in rows]

    def train(self) -> Detector:
        run, settings = self.run, self.settings
        run.report.say(
            f"Training a {self.window[0]}x{self.window[1]} window on {self.card['objects']:,} objects, "
            f"{'with' if settings.mirror else 'without'} mirror images"
        )
        count = 1 + len(settings.stage_ferns)
        for index in range(len(self.history), count):
            run.report.advance("Stages", index, count)
            if not (self.add_later_stage(index) if index else self.add_scan()):
                return self.finish(
                    "negatives ran out; more backgrounds or a greater mining_effort would let it go on"
                )
            detector = self.detector(self.cascade, self.history[-1]["neutral_score"])
            run.save({**detector.arrays, "history": np.array([list(each.values()) for each in self.history])})
            run.report.step("stage", index + 1, self.history[-1], detector)
        return self.finish(f"it has the {count} stage(s) asked for")

    def detector(self, cascade: SoftStages, min_score: float = 0.0, **notes: str) -> Detector:
        return Detector(
            cascade.pack(
                {**self.card, "stages": self.history, **notes}, {**self.arrays, "min_score": min_score}
            )
        )

    def with_stage(self, stage: SoftStage) -> SoftStages:
        return replace(self.cascade, stages=(*self.cascade.stages, stage))

    def frame(self, index: int) -> Frame:
        size = np.sqrt(np.prod(self.window))
        cells_per_pixel = np.array(self.window) / size * (1 + (self.settings.context or 0)) / 2
        pixels = min(0.9 * size, _MOST_SCAN_PIXELS) * _DETAIL[min(index, len(_DETAIL) - 1)]
        pixels = float(max(min(round(pixels), _MOST_CELLS / cells_per_pixel.max()), 4))
        columns, rows = (cells_per_pixel * pixels).round().clip(4, _MOST_CELLS).astype(int).tolist()
        return Frame(columns, rows, pixels)

    def booster(self, frame: Frame, ferns: int, *stream: int) -> Booster:
        random, threads, done = self.run.random(*stream), self.run.threads, 0

        def on_ferns(count: int) -> None:
            nonlocal done
            self.run.report.advance("Growing ferns", done := done + count, ferns)

        search = FernSearch(frame, self.settings.search_tests, random, threads)
        return Booster(frame, search, self.settings.search_samples, random, threads, on_ferns)

    def mine(self, cascade: SoftStages, wanted: int, rate: float, *stream: int) -> Mined:
        search = Search(
            cascade.stages[-1].frame.engine.bytes, _MAX_OVERLAP, min(_VIEWS, wanted // 10 + 1), vary_view
        )
        effort = 1e6 * self.settings.mining_effort
        return self.miner.mine(
            self.detector(cascade), search, wanted, max(rate, 1e-9), effort, (_MINING, *stream)
        )

    def record(self, cascade: SoftStages, *figures: float) -> bool:
        self.cascade = cascade
        self.history.append(
            dict(zip(_FIGURES, map(float, (len(cascade.stages[-1].judge), *figures)), strict=True))
        )
        return True

    def add_scan(self) -> bool:
        """Double the ferns again and again, each time on the windows that those so far let through."""
        settings, frame, random = self.settings, self.frame(0), self.run.random(_POSITIVES, 0)
        count, checks = min(self.positives, _MOST_SCAN_POSITIVES), settings.scan_ferns // FERNS_PER_CHECK
        patches = np.empty((2 * count, frame.engine.bytes), np.uint8)
        # Objects that the ferns have learnt would pass too easily to set rejections on.
        unseen = np.empty((min(count, 2 * _MEASURED), frame.engine.bytes), np.uint8)
        self.cut_windows(self.sightings[self.held_out :], frame, patches[:count], random)
        self.cut_windows(self.sightings[: self.held_out or None], frame, unseen, random)
        booster = self.booster(frame, settings.scan_ferns, _JUDGING, 0)
        judge, rate, neutral = Ferns.empty(_SCAN_UNIT), 1.0, 0.0
        cascade, passed = SoftStages(self.window, (SoftStage(frame, judge),)), 1.0
        while (done := len(cascade.rejections)) < checks:
            mined = self.mine(cascade, min(count, settings.negatives), rate, 0, done)
            if len(mined.windows) < _LEAST_NEGATIVES:
                break
            rate, end = mined.rate, count + len(mined.windows)
            patches[count:end] = mined.windows
            added = FERNS_PER_CHECK * min(max(done, 1), checks - done)
            step, per_round = 1.2 / (1 + done) ** 0.45, int(np.clip(added // 4, 2, 16))
            judge, neutral = booster.judge(judge, patches[:end], count, added, per_round, step)
            rejections, passed = self.rejections(frame, judge, unseen)
            cascade = SoftStages(self.window, (SoftStage(frame, judge),), rejections)
        return bool(cascade.rejections) and self.record(cascade, passed, rate, neutral)

    def cut_windows(
        self, sightings: list[Sighting], frame: Frame, patches: Pixels, random: np.random.Generator
    ) -> None:
        """Cut as far from the objects as the scan's steps in place and scale leave its nearest window."""
        copies = Copies(sightings, len(patches), random, self.run.threads)
        limits = np.array([1.1 / frame.object_pixels] * 2 + [np.log(_SCALE_FACTOR) / 2])
        errors = np.column_stack(
            [random.uniform(-limits, limits, (len(patches), 3)), self.turns(len(patches), random)]
        )
        copies.disturb(self.settings.jitter * errors)
        copies.cut(frame, patches)

    def rejections(self, frame: Frame, judge: Ferns, positives: Pixels) -> tuple[tuple[int, ...], float]:
        """The least sum at each check, and the share of the positives that pass them all."""
        # Early rejections save the most time, so they get most of the misses.
        misses = 1 / (np.arange(self.settings.scan_ferns // FERNS_PER_CHECK) + 3)
        misses *= self.settings.scan_misses / misses.sum()
        alive, sums, least = np.arange(len(positives)), np.zeros(len(positives)), []
        for first, share in zip(range(0, len(judge), FERNS_PER_CHECK), misses, strict=False):
            sums += (
                frame.sums(judge[first : first + FERNS_PER_CHECK], positives, self.run.threads, alive)[:, 0]
                / _SCAN_UNIT
            )
            least.append(int(np.quantile(sums, share, method="lower").clip(-_WIDEST_SUM, _WIDEST_SUM)))
            alive, sums = alive[sums >= least[-1]], sums[sums >= least[-1]]
        return tuple(least), len(alive) / len(positives)

    def turns(self, count: int, random: np.random.Generator) -> NDArray[np.float64]:
        return random.normal(0, np.radians(self.settings.roll), count)

    def add_later_stage(self, index: int) -> bool:
        settings, frame, count = self.settings, self.frame(index), self.positives
        stage = SoftStage(frame, Ferns.empty(_JUDGE_STEP / 100), sides=2 if settings.mirror else 1)
        per_phase = max(min(settings.negatives, 2 * count) // len(_PHASES), 2 * _LEAST_NEGATIVES)
        expected = self.history[-1]["false_positives_before"] * settings.pass_share
        mined = self.mine(self.with_stage(stage), per_phase, expected, index, 0)
        if len(mined.windows) < _LEAST_NEGATIVES and index == 1:
            # The scan alone is enough, but its boxes are coarse. Easier negatives let a stage be trained to move them.
            lax = replace(self.with_stage(stage), rejections=(-_WIDEST_SUM,) * len(self.cascade.rejections))
            mined = self.mine(lax, per_phase, expected, index, len(_PHASES))
        if len(mined.windows) < _LEAST_NEGATIVES:
            return False
        # The threshold is set on negatives that the ferns have not seen.
        unseen, fresh = np.split(mined.windows, [min(len(mined.windows) // 10, _MEASURED)])
        rate = mined.rate * settings.pass_share
        patches = np.empty((count + len(_PHASES) * per_phase, frame.engine.bytes), np.uint8)
        moves = self.cut_positives(frame, patches[:count], index)
        if settings.move_ferns:
            mover = self.booster(frame, settings.move_ferns, _MOVING, index)
            moving = mover.move(patches[:count], moves, settings.move_ferns, _FERNS_PER_ROUND, _MOVE_STEP)
            stage = replace(stage, mover=moving)
        booster, end = self.booster(frame, settings.stage_ferns[index - 1], _JUDGING, index), count
        for phase, ferns in enumerate(_shares_of(settings.stage_ferns[index - 1])):
            if phase:
                fresh = self.mine(self.with_stage(stage), per_phase, rate, index, phase).windows
            patches[end : end + len(fresh)] = fresh
            end += len(fresh)
            judge, neutral = booster.judge(
                stage.judge, patches[:end], count, ferns, _FERNS_PER_ROUND, _JUDGE_STEP
            )
            stage = replace(stage, judge=judge)
            scores, _ = self.with_stage(stage).look(unseen, self.run.threads)
            stage = replace(
                stage, threshold=min(float(np.quantile(scores, 1 - settings.pass_share)), neutral)
            )
        scores, _ = self.with_stage(stage).look(patches[:count], self.run.threads, count // _MEASURED + 1)
        return self.record(self.with_stage(stage), (scores >= stage.threshold).mean(), mined.rate, neutral)

    def cut_positives(self, frame: Frame, patches: Pixels, index: int) -> NDArray[np.float32]:
        """Cut where the stages so far would leave a candidate, and return the moves that are still to be made."""
        random, count = self.run.random(_POSITIVES, index), len(patches)
        sightings = facing_right(self.sightings) if self.settings.mirror else self.sightings
        copies = Copies(sightings, count, random, self.run.threads)
        errors = np.column_stack([random.normal(0, _PEAK_ERRORS, (count, 3)), self.turns(count, random)])
        copies.disturb(self.settings.jitter * errors)
        for end in range(2, index + 1):
            copies.follow(replace(self.cascade, stages=self.cascade.stages[:end]), patches)
        if index > 1:
            copies.disturb(self.settings.jitter * random.normal(0, _EXTRA_ERRORS, (count, 4)))
        copies.cut(frame, patches)
        return copies.moves_left()

    def finish(self, reason: str) -> Detector:
        """Set the default threshold: no lower than where the classes balance, and as high as the target needs."""
        if not self.history:
            raise DatasetError(f"no stage could be trained: {reason}")
        *earlier, last = self.cascade.stages
        cascade = replace(
            self.cascade, stages=(*earlier, replace(last, looks=self.settings.looks if earlier else 1))
        )
        detector = self.detector(cascade, self.history[-1]["neutral_score"], stopped=reason)

        def false_scores(number: int, _threads: int) -> tuple[NDArray[np.float32], int]:
            view = self.unseen_miner.view(_CALIBRATING_PIXELS, self.run.random(_CALIBRATING, number))
            found = detector.detect(view.pixels, threads=1)
            excused = (iou(found.boxes, view.objects) > _MAX_OVERLAP).any(axis=1) | iou(
                found.boxes, view.ignored
            ).any(axis=1)
            return found.scores[~excused], view.pixels.size

        rate = self.settings.false_positives / 1e6
        views = min(int(_CALIBRATING_COUNT / rate / _CALIBRATING_PIXELS) + 8, _MOST_CALIBRATING_VIEWS)
        scores, pixels = zip(*map_on_threads(false_scores, range(views), self.run.threads), strict=True)
        too_many = np.sort(np.concatenate(scores))[::-1][int(rate * sum(pixels)) :]
        self.run.report.say(f"Stopped: {reason}")
        return detector.with_min_score(round(float(too_many.max(initial=detector.min_score)) + 0.005, 2))


def _shares_of(ferns: int) -> Iterator[int]:
    ends = np.ceil(np.cumsum(_PHASES) * ferns).astype(int)
    return (count for count in np.diff(ends, prepend=0).tolist() if count)
