"""The settings of landmark training. Lengths are in units of the box."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mien.training.settings import setting

# Each of these purposes has a random stream of its own.
SPLIT_STREAM, STARTS_STREAM, SAMPLES_STREAM, LEVEL_STREAM = range(4)


@dataclass(frozen=True)
class Settings:
    levels: int = setting(27, "Forests in the cascade (T).", within=(1, 200))
    trees: int = setting(128, "Trees in each level (K).", within=(1, 20_000))
    depth: int = setting(5, "Splits from a tree's root to a leaf (F).", within=(1, 8))
    pool: int = setting(512, "Pixels that each level reads (P).", within=(2, 4000))
    candidates: int = setting(200, "Splits tried at each node (S).", within=(1, 2000))
    oversampling: int = setting(
        0, "Starting shapes for each object (R); 0 chooses by the size of the data.", within=(0, 100_000)
    )
    shrinkage: float = setting(0.17, "The share of its fit that a tree keeps (nu).", within=(1e-4, 1.0))
    averaged: int = setting(1, "Trees that are fitted to the same residuals and averaged.", within=(1, 100))
    ridge: float = setting(
        0.0, "Shrinks a leaf of n samples by 1 / (1 + ridge / n) (beta).", within=(0.0, 1e9)
    )
    prior: float = setting(
        0.05,
        "Pairs are drawn by exp(-distance / prior) (lambda); 0 draws them uniformly.",
        within=(0.0, 100.0),
    )
    method: str = setting(
        "trees",
        "Trees, random ferns, or ferns with correlation-based selection.",
        choices=("trees", "ferns", "correlation"),
    )
    thresholds: str = setting(
        "data", "Draw thresholds from the samples, or uniformly from -64 to 63.", choices=("data", "uniform")
    )
    start_from: str = setting(
        "blends",
        "Start from other objects' shapes, or from the mean and blends of them.",
        choices=("blends", "others"),
    )
    focus: bool = setting(
        True, "Draw pixels ever nearer to the points, and let each few trees attend to one part of the shape."
    )
    jitter: float = setting(
        1.0, "How much boxes and starts are shifted, scaled and turned; 0 is none.", within=(0.0, 10.0)
    )
    mirror: bool | None = setting(
        None, "Also train on mirror images. By default, if the object is symmetric."
    )
    mirror_map: Sequence[int] = setting(
        (), "Each point's partner in a mirror image, as 1,0,2. By default, from the mean shape."
    )
    sketch: int = setting(15, "Directions of the residuals on which splits are scored.", within=(1, 1023))
    search_share: float = setting(
        0.15, "The share of the samples on which a tree's splits are scored.", within=(1e-3, 1.0)
    )
    leaf_bytes: int = setting(32, "The size of a coded leaf; 0 keeps whole float leaves.", within=(0, 1024))
    fit_starts: int = setting(1, "Starts whose median the model returns by default.", within=(1, 16))
    equalise: bool = setting(True, "Stretch each level's pixels to a standard contrast.")
    rotate_leaves: bool = setting(True, "Keep leaves in the frame of the mean shape.")


_PAPER = Settings(
    levels=10,
    trees=500,
    depth=5,
    pool=400,
    candidates=20,
    oversampling=20,
    shrinkage=0.1,
    ridge=0.0,
    prior=0.1,
    thresholds="uniform",
    start_from="others",
    focus=False,
    jitter=0.0,
    mirror=False,
    sketch=31,
    search_share=1.0,
    leaf_bytes=0,
    fit_starts=1,
    equalise=False,
)
PRESETS = {
    "default": Settings(),
    "paper": _PAPER,
    # The values of dlib's options. What it has no option for is as in our defaults, if that costs no time.
    "dlib": replace(_PAPER, depth=4, start_from="blends", thresholds="data", equalise=True),
}
