"""A classic cascade of Haar or LBP features, as Python values and as the flat arrays of a .mien file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np

from mien import _engine
from mien._base.model import Arrays, Card, pack
from mien._engine import LBP_SUBSET_WORDS, RECTS_PER_FEATURE
from mien.detection.trees import Node, Stage, Tree
from mien.imaging.features import Feature
lazy from mien.detection.opencv_xml_writer import write_cascade

FEATURE_TYPES = ("haar", "lbp")
# OpenCV's way of scanning, which an imported model keeps and an exported one must have.
OPENCV_ARITHMETIC = {"grey_formula": 0, "contrast_floor": 10, "dense_from_scale": 2, "skips_after_reject": 1}
OPENCV_DEFAULTS = {"scale_factor": 1.1, "min_score": 4}

_FEATURE = np.dtype([("rects", np.int32, (RECTS_PER_FEATURE, 4)), ("tilted", np.int32)])


@dataclass(frozen=True)
class ClassicCascade:
    KIND: ClassVar = "cascade"
    ENGINE: ClassVar = _engine.Cascade

    window: tuple[int, int]
    feature_type: str
    features: Sequence[Feature]
    stages: Sequence[Stage]
    arithmetic: Mapping[str, float] = field(default_factory=OPENCV_ARITHMETIC.copy)
    """How it scans: the numbers that `OPENCV_ARITHMETIC` names."""

    def pack(self, card: Card, others: Mapping[str, Any]) -> _engine.Container:
        """Return a container that also holds the ``others``, such as the default ``min_score``."""
        trees = [tree for stage in self.stages for tree in stage.trees]
        nodes = [node for tree in trees for node in tree.nodes]
        tests = [value for node in nodes for value in node.test]
        is_haar = self.feature_type == "haar"
        rects: list[int] = []
        weights: list[float] = []
        for feature in self.features:
            spare = RECTS_PER_FEATURE - len(feature.rects)
            rects += (*(side for rect in feature.rects for side in rect), *(0,) * 4 * spare, feature.tilted)
            weights += (*feature.weights, *(0,) * spare) if is_haar else ()
        with np.errstate(over="ignore"):  # The engine reports values that are not finite.
            arrays = {
                "window_width": self.window[0],
                "window_height": self.window[1],
                "feature_type": FEATURE_TYPES.index(self.feature_type),
                "features": np.array(rects, np.int32),
                "weights": np.array(weights, np.float32),
                "nodes": np.array([(node.left, node.right, node.feature) for node in nodes], np.int32),
                "node_thresholds": np.array(tests if is_haar else [], np.float32),
                "node_subsets": np.array([] if is_haar else tests, np.int64).astype(np.uint32),
                "leaves": np.array([leaf for tree in trees for leaf in tree.leaves], np.float32),
                "tree_sizes": np.array([len(tree.nodes) for tree in trees], np.int32),
                "stage_sizes": np.array([len(stage.trees) for stage in self.stages], np.int32),
                "stage_thresholds": np.array([stage.threshold for stage in self.stages], np.float32),
            }
        return pack(self.KIND, card, {**others, **self.arithmetic, **arrays})

    @classmethod
    def unpack(cls, arrays: Arrays) -> Self:
        """Read the arrays of a model that the engine has accepted."""
        feature_type = FEATURE_TYPES[int(arrays["feature_type"][0])]
        rows = arrays["features"].view(_FEATURE)
        if feature_type == "haar":
            all_weights = arrays["weights"].reshape(-1, RECTS_PER_FEATURE).tolist()
            tests = arrays["node_thresholds"].reshape(-1, 1)
        else:
            all_weights = [[]] * len(rows)
            tests = arrays["node_subsets"].view(np.int32).reshape(-1, LBP_SUBSET_WORDS)
        features = []
        for rects, weights, tilted in zip(rows["rects"].tolist(), all_weights, rows["tilted"], strict=True):
            used = max([1, *(slot + 1 for slot, weight in enumerate(weights) if weight)])
            features.append(Feature([tuple(rect) for rect in rects[:used]], weights[:used], bool(tilted)))
        links = arrays["nodes"].reshape(-1, 3).tolist()
        nodes = (
            Node(left, right, feature, test)
            for (left, right, feature), test in zip(links, tests.tolist(), strict=True)
        )
        leaves = iter(arrays["leaves"].tolist())
        trees = (
            Tree(list(islice(nodes, size)), list(islice(leaves, size + 1))) for size in arrays["tree_sizes"]
        )
        sizes = zip(arrays["stage_thresholds"].tolist(), arrays["stage_sizes"], strict=True)
        stages = [Stage(threshold, list(islice(trees, size))) for threshold, size in sizes]
        window = int(arrays["window_width"][0]), int(arrays["window_height"][0])
        return cls(
            window, feature_type, features, stages, {name: arrays[name][0] for name in OPENCV_ARITHMETIC}
        )

    def describe(self) -> dict[str, str]:
        trees = [tree for stage in self.stages for tree in stage.trees]
        used = [self.features[index] for index in {node.feature for tree in trees for node in tree.nodes}]
        tilted = sum(feature.tilted for feature in used)
        name = "Haar" if self.feature_type == "haar" else "LBP"
        sizes = [len(tree.nodes) for tree in trees]
        return {
            "features": f"{len(used)} {name}, {tilted} tilted" if tilted else f"{len(used)} {name}",
            "stages": str(len(self.stages)),
            "trees": f"{len(trees)}, of {' to '.join(map(str, sorted({min(sizes), max(sizes)})))} node(s)",
            "trees per stage": " ".join(str(len(stage.trees)) for stage in self.stages),
        }

    def first_features(self, count: int) -> list[Feature]:
        """Return the features that a window meets first, for drawing."""
        nodes = [node for stage in self.stages for tree in stage.trees for node in tree.nodes]
        return [self.features[node.feature] for node in nodes[:count]]

    def to_opencv_xml(self) -> bytes:
        if self.arithmetic != OPENCV_ARITHMETIC:
            raise ValueError(
                'this model scans in a way that OpenCV cannot; train it with export="opencv" or -o X.xml'
            )
        return write_cascade(self.window, self.feature_type, self.features, self.stages)

    @staticmethod
    def check_runs_as_opencv() -> None:
        """Every classic cascade has results in OpenCV's terms."""
