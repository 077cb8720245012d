"""The settings of training a classic cascade, and a soft one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from mien.imaging.features import KINDS
from mien.training.settings import setting


@dataclass(frozen=True)
class ClassicSettings:
    window: tuple[int, int] | None = setting(
        None, "Width and height, as 24x24. By default, the shape of the boxes."
    )
    features: str = setting("haar", "Upright Haar features, those and tilted ones, or LBP.", choices=KINDS)
    boosting: str = setting("gentle", "Gentle or discrete AdaBoost.", choices=("gentle", "discrete"))
    start_weights: str = setting(
        "balanced", "Each class weighs a half, or each sample the same.", choices=("balanced", "uniform")
    )
    stages: int = setting(16, "The most stages.", within=(1, 200))
    stage_features: Sequence[int] = setting((), "Fixed feature counts of the first stages, as 2,10,25.")
    max_features: int = setting(200, "The most features in any other stage.", within=(1, 10_000))
    detection_rate: float = setting(
        0.995, "The share of positives that each stage must pass (d).", within=(0.0, 1.0)
    )
    false_positive_rate: float = setting(
        0.4, "The share of negatives that each stage may pass (f).", within=(0.0, 1.0)
    )
    target: float = setting(2e-6, "Stop at this rate of false positives per window.", within=(0.0, 1.0))
    positives: int = setting(6000, "The most positives in a stage, copies included.", within=(1, 10_000_000))
    negatives: int = setting(6000, "The negatives in a stage.", within=(10, 10_000_000))
    validation: float = setting(
        0.2, "The share of the data kept out of boosting, to set thresholds on.", within=(0.0, 0.9)
    )
    jitter: float = setting(
        1.0, "How much copies of positives are shifted, scaled and turned; 0 makes none.", within=(0.0, 10.0)
    )
    mirror: bool | None = setting(
        None, "Also train on mirror images. By default, if the mean positive is symmetric."
    )
    mine_labelled: bool = setting(True, "Also take negatives from around the labelled objects.")
    mining_effort: float = setting(
        300.0, "Millions of windows that a stage may scan for its negatives.", within=(0.01, 1e6)
    )
    search_share: float = setting(0.1, "The share of the features that a round tries.", within=(1e-4, 1.0))
    shortlist: int = setting(
        200,
        "Features that are rated on all samples after a screening on a few; 0 rates all.",
        within=(0, 10_000_000),
    )
    contrast_floor: float = setting(
        3.0, "Haar windows with no greater standard deviation are rejected.", within=(0.0, 128.0)
    )
    dense: bool = setting(
        False, "Scan every position at every scale. Otherwise every second, below twice the window."
    )


def _shared(name: str, default: Any) -> Any:
    """A setting that means the same as in a classic cascade."""
    return field(
        default=default, metadata=next(each.metadata for each in fields(ClassicSettings) if each.name == name)
    )


@dataclass(frozen=True)
class SoftSettings:
    window: tuple[int, int] | None = _shared("window", None)
    scan_ferns: int = setting(256, "The ferns that scan every window, in eights.", within=(8, 1024))
    stage_ferns: Sequence[int] = setting((512, 1024), "The ferns of each later stage, as 512,1024.")
    move_ferns: int = setting(
        256,
        "More ferns in each later stage, for moving candidates onto their objects. 0 moves none.",
        within=(0, 100_000),
    )
    looks: int = setting(3, "How often the last stage scores and moves each candidate.", within=(1, 8))
    scan_misses: float = setting(
        0.015, "The share of positive windows that the scan may reject.", within=(0.0, 0.9)
    )
    pass_share: float = setting(
        0.2, "The share of false candidates that a later stage passes on.", within=(0.001, 1.0)
    )
    context: float | None = setting(
        None,
        "How much a window exceeds the box, as a share of it. By default 0.25, or 0 for crops.",
        within=(0.0, 2.0),
    )
    false_positives: float = setting(
        0.15, "Those in a megapixel that the default min_score should leave.", within=(1e-4, 1e4)
    )
    positives: int = _shared("positives", 100_000)
    negatives: int = _shared("negatives", 100_000)
    validation: float = _shared("validation", 0.1)
    jitter: float = _shared("jitter", 1.0)
    roll: float | None = setting(
        None,
        "The standard deviation of the turns given to copies, in degrees. By default 4, or 25 for any roll.",
        within=(0.0, 45.0),
    )
    mirror: bool | None = _shared("mirror", None)
    mine_labelled: bool = _shared("mine_labelled", True)
    mining_effort: float = _shared("mining_effort", 300.0)
    search_tests: int = setting(
        256,
        "The tests from which a fern chooses. More suit thousands of objects, and overfit few.",
        within=(16, 65_536),
    )
    search_samples: int = setting(
        20_000, "The samples on which a later stage's fern chooses.", within=(100, 1_000_000)
    )
    views: int = setting(
        8, "The components of the last stage, each of which learns one view of the object.", within=(1, 32)
    )
    passes: float = setting(
        4.0, "A later stage is fitted to this many times its positives and negatives.", within=(0.1, 1000.0)
    )
    colour: bool | None = setting(
        None, "Read colour too. By default, if most objects and most backgrounds are in colour."
    )
    grey_share: float = setting(
        0.1, "The share of the samples that are made grey, so that grey photos work too.", within=(0.0, 1.0)
    )
    covered_share: float = setting(
        0.0, "The share of the samples that are partly covered.", within=(0.0, 1.0)
    )
    any_roll_from: float = setting(
        0.0, "Objects of this width or more are sought at every roll. 0 seeks none so.", within=(0.0, 1e6)
    )
    scale_factor: float = setting(1.25, "The ratio of one scanned size to the next.", within=(1.05, 2.0))
    object_pixels: Sequence[int] = setting(
        (), "The size of an object in each stage's patches, as 16,18,32. By default, by the window."
    )
    megapixels: float = setting(
        1000.0, "The labelled photos shrink to share this many, and so do the backgrounds.", within=(1.0, 1e6)
    )


PRESETS: dict[str, ClassicSettings | SoftSettings] = {
    "default": SoftSettings(),
    "classic": ClassicSettings(),
    "paper": ClassicSettings(
        boosting="discrete",
        stages=38,
        stage_features=(2, 10, 25, 25, 50, 50, 50),
        false_positive_rate=0.5,
        target=1e-6,
        positives=10_000,
        negatives=10_000,
        search_share=1.0,
        dense=True,
    ),
    "opencv": ClassicSettings(
        window=(24, 24),
        start_weights="uniform",
        stages=20,
        max_features=100,
        false_positive_rate=0.5,
        target=0.0,
        positives=2000,
        negatives=1000,
        validation=0.0,
        jitter=0.0,
        mirror=False,
        mine_labelled=False,
        search_share=1.0,
        contrast_floor=10.0,
    ),
}
