"""The classic cascade trainer's outer loop."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from mien._base.model import Arrays, pack
from mien.detection.classic import (
    KIND,
    OPENCV_ARITHMETIC,
    OPENCV_DEFAULTS,
    SUBSET_WORDS,
    Feature,
    Node,
    Stage,
    Stages,
    Tree,
)
from mien.detection.detector import Detector
from mien.errors import DatasetError
from mien.imaging.features import enumerate_features
from mien.imaging.images import Pixels
from mien.training.appearance import mean_picture
from mien.training.cascades.boosting import BoostedStage, Windows, train_stage
from mien.training.cascades.mining import Miner, Search
from mien.training.cascades.positives import Positives, choose_window
from mien.training.cascades.scenes import Scene
from mien.training.cascades.settings import Settings
from mien.training.run import Run

# With fewer negatives than this share of those wanted, a stage would learn them by heart.
_LEAST_NEGATIVES = 0.05
_POSITIVES, _MINING, _BOOSTING = range(1, 4)
_MAX_OVERLAP, _VIEWS = 0.4, 400
_FIGURES = ("features", "detection_rate", "false_positive_rate", "false_positives_before")


class ClassicTrainer:
    def __init__(
        self,
        labelled: list[Scene],
        others: list[Scene],
        settings: Settings,
        as_opencv: bool,
        card: dict[str, Any],
        run: Run,
    ) -> None:
        self.run = run
        self.window = settings.window or choose_window(np.concatenate([scene.objects for scene in labelled]))
        self.positives = Positives(labelled, self.window, settings, run, _POSITIVES)
        self.settings = replace(settings, window=self.window, mirror=self.positives.mirrored)
        # Whole photos are held out, so that no copy of a validation object is trained on.
        self.held_out = self.positives.owners < np.quantile(self.positives.owners, settings.validation)
        self.features = enumerate_features(self.window, settings.features)
        searched = others + labelled * settings.mine_labelled
        self.miner = Miner(searched, self.window, run)
        self.arrays = {
            **OPENCV_ARITHMETIC,
            **OPENCV_DEFAULTS,
            "contrast_floor": settings.contrast_floor,
            "dense_from_scale": 0 if settings.dense else OPENCV_ARITHMETIC["dense_from_scale"],
            "skips_after_reject": as_opencv and not settings.dense,
            "mean_positive": mean_picture(self.positives.windows[:5000]),
        }
        self.card = {
            "objects": self.positives.objects,
            **card,
            "training": {"seed": run.seed, **asdict(self.settings)},
        }
        data = [self.positives.windows, *(array for scene in searched for array in scene.arrays())]
        self.saved = run.restore({**self.card["training"], "as_opencv": as_opencv}, data)
        self.cascade = Stages(self.window, "lbp" if settings.features == "lbp" else "haar", [], [])
        self.history: list[dict[str, float]] = []

    def detector(self, cascade: Stages, **notes: str) -> Detector:
        return Detector(cascade.pack({**self.card, "stages": self.history, **notes}, self.arrays))

    def accept_all(self) -> Detector:
        """Before the first stage, every window with enough contrast is a false positive."""
        stump = Tree([Node(0, -1, 0, [0] * (SUBSET_WORDS if self.features.weights is None else 1))], [1, 1])
        return self.detector(self.cascade._replace(features=[self.features[0]], stages=[Stage(0, [stump])]))

    def train(self) -> Detector:
        run, settings = self.run, self.settings
        run.report.say(
            f"Training a {self.window[0]}x{self.window[1]} window on {self.positives.objects:,} objects, "
            f"{'with' if settings.mirror else 'without'} mirror images, from {len(self.features):,} features"
        )
        with run.checking():
            negatives = self.restore(self.saved) if self.saved else self.positives.windows[:0]
        while True:
            index = len(self.history)
            run.report.advance("Stages", index, settings.stages)
            if index == settings.stages:
                return self.finish(f"it has the {index} stage(s) allowed")
            detector = self.detector(self.cascade) if index else self.accept_all()
            expected = (
                self.history[-1]["false_positives_before"] * self.history[-1]["false_positive_rate"]
                if index
                else 1
            )
            wanted = round(settings.negatives / (1 - settings.validation))
            negatives = negatives[self.passes(detector, negatives)][: wanted // 2]
            effort = 1e6 * settings.mining_effort
            mined = self.miner.mine(
                detector,
                Search(self.window[0] * self.window[1], _MAX_OVERLAP, _VIEWS),
                wanted - len(negatives),
                max(expected, 1e-9),
                effort,
                (_MINING, index),
            )
            negatives = np.concatenate([mined.windows.reshape(-1, *self.window[::-1]), negatives])
            if index and mined.rate <= settings.target:
                return self.finish(f"{mined.rate:.2g} false positives a window meet the target")
            if len(negatives) < max(_LEAST_NEGATIVES * wanted, 5):
                return self.finish(
                    f"negatives ran out: {len(negatives)} of {wanted} were found, at {mined.rate:.2g} false "
                    "positives a window; more backgrounds or a greater mining_effort would let it go on"
                )
            stage = self.boost(index, self.passes(detector, self.positives.windows), negatives)
            if stage.false_positive_rate == 1 and index >= len(settings.stage_features):
                return self.finish(
                    f"{len(stage.stumps)} more features rejected no negative; do the backgrounds hold the object?"
                )
            self.add(stage, mined.rate, negatives)

    def passes(self, detector: Detector, windows: Pixels) -> Any:
        return detector._cascade.classify(list(windows), self.run.threads) >= 0

    def boost(self, index: int, alive: Any, negatives: Pixels) -> BoostedStage:
        settings, windows = self.settings, self.positives.windows
        positives = windows[alive & ~self.held_out][: settings.positives]
        if not len(positives):
            raise DatasetError(
                f"no usable sample: no positive has a standard deviation over {settings.contrast_floor:g}"
            )
        held = int(settings.validation * len(negatives))
        training = Windows(positives, negatives[held:])
        unseen = windows[alive & self.held_out]
        judged = Windows(unseen if len(unseen) else positives, negatives[:held] if held else negatives)
        count = settings.stage_features[index] if index < len(settings.stage_features) else None
        most = count or settings.max_features

        def on_round(done: int) -> None:
            self.run.report.advance("Choosing features", done, most)

        random = self.run.random(_BOOSTING, index)
        stage = train_stage(
            self.features, training, judged, count, settings, random, self.run.threads, on_round
        )
        on_round(most)
        return stage

    def add(self, stage: BoostedStage, rate_before: float, negatives: Pixels) -> None:
        features: list[Feature] = list(self.cascade.features)
        trees = []
        for stump in stage.stumps:
            test = (
                np.packbits(stump.test, bitorder="little").view(np.int32)
                if np.ndim(stump.test)
                else np.array([stump.test])
            )
            trees.append(Tree([Node(0, -1, len(features), test.tolist())], stump.leaves))
            features.append(self.features[stump.feature])
        self.cascade = self.cascade._replace(
            features=features, stages=[*self.cascade.stages, Stage(stage.threshold, trees)]
        )
        figures = len(trees), stage.detection_rate, stage.false_positive_rate, rate_before
        self.history.append(dict(zip(_FIGURES, map(float, figures), strict=True)))
        detector = self.detector(self.cascade)
        history = np.array([list(each.values()) for each in self.history])
        self.run.save({**detector.arrays, "history": history, "negatives": negatives})
        self.run.report.step("stage", len(self.history), self.history[-1], detector)

    def restore(self, saved: Arrays) -> Pixels:
        self.cascade = Stages.unpack(Detector(pack(KIND, {}, saved)).arrays)
        self.history = [
            dict(zip(_FIGURES, row, strict=True))
            for row in saved["history"].reshape(len(self.cascade.stages), len(_FIGURES)).tolist()
        ]
        return saved["negatives"].reshape(-1, self.window[1], self.window[0])

    def finish(self, reason: str) -> Detector:
        if not self.history:
            raise DatasetError(f"no stage could be trained: {reason}")
        self.run.report.say(f"Stopped: {reason}")
        return self.detector(self.cascade, stopped=reason)
