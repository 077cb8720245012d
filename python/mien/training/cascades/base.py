"""What both cascade trainers keep: the cascade so far, each stage's figures, and the checkpoint."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from mien._base.model import Arrays, Card, pack
from mien.detection.classic import ClassicCascade
from mien.detection.detector import Detector
from mien.detection.soft import SoftCascade
from mien.errors import DatasetError
from mien.training.cascades.settings import ClassicSettings, SoftSettings
from mien.training.run import Run


class CascadeTrainer[Cascade: (ClassicCascade, SoftCascade)]:
    FIGURES: ClassVar[tuple[str, ...]]
    """What is measured of each stage, in the order in which a checkpoint stores it."""

    def __init__(
        self,
        run: Run,
        empty: Cascade,
        settings: ClassicSettings | SoftSettings,
        card: Card,
        arrays: dict[str, Any],
    ) -> None:
        """``card`` and ``arrays`` go into every model of the run."""
        self.run, self.arrays = run, arrays
        self.cascade: Cascade = empty
        self.card = {**card, "training": {"seed": run.seed, **asdict(settings)}}
        self.history: list[dict[str, float]] = []

    def announce(self, more: str = "") -> None:
        (width, height), mirror = self.cascade.window, self.card["training"]["mirror"]
        self.run.report.say(
            f"Training a {width}x{height} window on {self.card['objects']:,} objects, "
            f"{'with' if mirror else 'without'} mirror images{more}"
        )

    def detector(self, cascade: Cascade, **notes: str) -> Detector:
        return Detector(cascade.pack({**self.card, "stages": self.history, **notes}, self.arrays))

    def restore(self, data: Iterable[NDArray[Any]], settings: Card) -> Arrays | None:
        """Go on from the checkpoint of this data and these settings, if there is one, and return its arrays."""
        saved = self.run.restore(settings, data)
        if saved is not None:
            with self.run.checking():
                self.cascade = self.cascade.unpack(Detector(pack(self.cascade.KIND, {}, saved)).arrays)
                rows = saved["history"].reshape(len(self.cascade.stages), len(self.FIGURES)).tolist()
            self.history = [dict(zip(self.FIGURES, row, strict=True)) for row in rows]
        return saved

    def record_stage(self, cascade: Cascade, figures: dict[str, Any], **more_arrays: NDArray[Any]) -> None:
        """Adopt a cascade that has one more stage, save the checkpoint, and tell the caller."""
        self.cascade = cascade
        self.history.append({name: float(figures[name]) for name in self.FIGURES})
        detector, history = self.detector(cascade), np.array([list(each.values()) for each in self.history])
        self.run.save({**detector.arrays, "history": history, **more_arrays})
        self.run.report.step("stage", len(self.history), self.history[-1], detector)

    def finish(self, reason: str) -> Detector:
        if not self.history:
            raise DatasetError(f"no stage could be trained: {reason}")
        self.run.report.say(f"Stopped: {reason}")
        return self.detector(self.cascade, stopped=reason)
