"""The classic cascade trainer's outer loop."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mien._base.model import Card
from mien._engine import LBP_SUBSET_WORDS
from mien.detection.classic import OPENCV_ARITHMETIC, OPENCV_DEFAULTS, ClassicCascade
from mien.detection.detector import Detector
from mien.detection.trees import Node, Stage, Tree
from mien.errors import DatasetError
from mien.imaging.features import enumerate_features
from mien.imaging.images import Pixels
from mien.training.appearance import mean_picture
from mien.training.cascades.base import CascadeTrainer
from mien.training.cascades.boosting import BoostedStage, StumpSearch, Windows, train_stage
from mien.training.cascades.mining import Miner, Search
from mien.training.cascades.positives import MOST_AVERAGED, Positives, choose_window
from mien.training.cascades.scenes import Scene
from mien.training.cascades.settings import ClassicSettings
from mien.training.run import Run

# With fewer negatives than this share of those wanted, or than this count, a stage would learn them by heart.
_LEAST_NEGATIVE_SHARE, _LEAST_NEGATIVES = 0.05, 5
_MAX_OVERLAP, _VIEWS = 0.4, 400
# The purposes of `Run.random`.
_POSITIVES, _MINING, _BOOSTING = range(1, 4)


class ClassicTrainer(CascadeTrainer[ClassicCascade]):
    FIGURES = ("features", "detection_rate", "false_positive_rate", "false_positives_before")

    def __init__(
        self,
        labelled: list[Scene],
        others: list[Scene],
        settings: ClassicSettings,
        as_opencv: bool,
        card: Card,
        run: Run,
    ) -> None:
        self.window = settings.window or choose_window(np.concatenate([scene.objects for scene in labelled]))
        self.positives = Positives(labelled, self.window, settings, run, _POSITIVES)
        self.settings = replace(settings, window=self.window, mirror=self.positives.mirrored)
        # Whole photos are held out, so that no copy of a validation object is trained on.
        self.held_out = self.positives.owners < np.quantile(self.positives.owners, settings.validation)
        self.features = enumerate_features(self.window, settings.features)
        searched = others + labelled if settings.mine_labelled else others
        self.miner = Miner(searched, self.window, run)
        arithmetic = {
            **OPENCV_ARITHMETIC,
            "contrast_floor": settings.contrast_floor,
            "dense_from_scale": 0 if settings.dense else OPENCV_ARITHMETIC["dense_from_scale"],
            "skips_after_reject": as_opencv and not settings.dense,
        }
        empty = ClassicCascade(
            self.window, "lbp" if settings.features == "lbp" else "haar", [], [], arithmetic
        )
        arrays = {**OPENCV_DEFAULTS, "mean_positive": mean_picture(self.positives.windows[:MOST_AVERAGED])}
        super().__init__(run, empty, self.settings, {"objects": self.positives.objects, **card}, arrays)
        # The negatives of the last stage. Those that it still accepts serve again in the next.
        self.negatives = self.positives.windows[:0]
        data = [self.positives.windows, *(array for scene in searched for array in scene.arrays())]
        if saved := self.restore(data, {**self.card["training"], "as_opencv": as_opencv}):
            with run.checking():
                self.negatives = saved["negatives"].reshape(-1, *self.window[::-1])

    def accept_all(self) -> Detector:
        """Before the first stage, every window with enough contrast is a false positive."""
        test = [0] * (LBP_SUBSET_WORDS if self.cascade.feature_type == "lbp" else 1)
        stage = Stage(threshold=0, trees=[Tree([Node.of_stump(0, test)], leaves=[1, 1])])
        return self.detector(replace(self.cascade, features=[self.features[0]], stages=[stage]))

    def train(self) -> Detector:
        settings = self.settings
        self.announce(f", from {len(self.features):,} features")
        wanted = round(settings.negatives / (1 - settings.validation))
        for index in range(len(self.history), settings.stages):
            self.run.report.advance("Stages", index, settings.stages)
            detector = self.detector(self.cascade) if index else self.accept_all()
            rate = self.renew_negatives(detector, wanted)
            if index and rate <= settings.target:
                return self.finish(f"{rate:.2g} false positives a window meet the target")
            if len(self.negatives) < max(_LEAST_NEGATIVE_SHARE * wanted, _LEAST_NEGATIVES):
                return self.finish(
                    f"negatives ran out: {len(self.negatives)} of {wanted} were found, at {rate:.2g} false "
                    "positives a window; more backgrounds or a greater mining_effort would let it go on"
                )
            stage = self.boost(index, self.passes(detector, self.positives.windows))
            if stage.false_positive_rate == 1 and index >= len(settings.stage_features):
                return self.finish(
                    f"{len(stage.stumps)} more features rejected no negative; do the backgrounds hold the object?"
                )
            self.add(stage, rate)
        self.run.report.advance("Stages", settings.stages, settings.stages)
        return self.finish(f"it has the {settings.stages} stage(s) allowed")

    def renew_negatives(self, detector: Detector, wanted: int) -> float:
        """Mine at least half of the negatives anew, and return the false positives per window of ``detector``."""
        kept = self.negatives[self.passes(detector, self.negatives)][: wanted // 2]
        expected = 1.0
        if self.history:
            expected = self.history[-1]["false_positives_before"] * self.history[-1]["false_positive_rate"]
        search = Search(self.window[0] * self.window[1], _MAX_OVERLAP, _VIEWS, self.settings.mining_effort)
        mined = self.miner.mine(detector, search, wanted - len(kept), expected, (_MINING, len(self.history)))
        self.negatives = np.concatenate([mined.windows.reshape(-1, *self.window[::-1]), kept])
        return mined.rate

    def passes(self, detector: Detector, windows: Pixels) -> NDArray[np.bool_]:
        return detector._cascade.classify(list(windows), self.run.threads) >= 0

    def boost(self, index: int, alive: NDArray[np.bool_]) -> BoostedStage:
        """Train a stage on the positives that are still ``alive``."""
        settings, windows, negatives = self.settings, self.positives.windows, self.negatives
        positives = windows[alive & ~self.held_out][: settings.positives]
        if not len(positives):
            raise DatasetError(
                f"no usable sample: no positive has a standard deviation over {settings.contrast_floor:g}"
            )
        held = int(settings.validation * len(negatives))
        training = Windows(positives, negatives[held:])
        unseen = windows[alive & self.held_out]
        validation = Windows(unseen if len(unseen) else positives, negatives[:held] if held else negatives)
        count = settings.stage_features[index] if index < len(settings.stage_features) else None
        most = count or settings.max_features

        def on_round(done: int) -> None:
            self.run.report.advance("Choosing features", done, most)

        random = self.run.random(_BOOSTING, index)
        search = StumpSearch(self.features, training, settings, random, self.run.threads)
        stage = train_stage(search, validation, count, on_round)
        on_round(most)
        return stage

    def add(self, stage: BoostedStage, rate_before: float) -> None:
        features, trees = list(self.cascade.features), []
        for stump in stage.stumps:
            trees.append(Tree([Node.of_stump(len(features), stump.stored_test())], stump.leaves))
            features.append(self.features[stump.feature])
        cascade = replace(
            self.cascade, features=features, stages=[*self.cascade.stages, Stage(stage.threshold, trees)]
        )
        figures = len(trees), stage.detection_rate, stage.false_positive_rate, rate_before
        self.record_stage(cascade, dict(zip(self.FIGURES, figures, strict=True)), negatives=self.negatives)
