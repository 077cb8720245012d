"""A cascade's stages as Python values, between files or the trainer and the engine's flat arrays."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from mien._base.model import Arrays, Card, pack
from mien._engine import Container

KIND = "cascade"
FEATURE_TYPES = ("haar", "lbp")
RECTS_PER_FEATURE = 3
SUBSET_WORDS = 8
# OpenCV's way of scanning, which an imported model keeps and an exported one must have.
OPENCV_ARITHMETIC = {"grey_formula": 0, "contrast_floor": 10, "dense_from_scale": 2, "skips_after_reject": 1}
OPENCV_DEFAULTS = {"scale_factor": 1.1, "min_score": 4}

Rect = tuple[int, int, int, int]


class Feature(NamedTuple):
    """Weighted rectangles (Haar), or the top-left cell of a 3x3 grid and no weights (LBP)."""

    rects: Sequence[Rect]
    weights: Sequence[float] = ()
    tilted: bool = False


class Node(NamedTuple):
    """A child above 0 is a node of the same tree; a child c <= 0 is the tree's leaf -c."""

    left: int
    right: int
    feature: int
    test: Sequence[float]  # Haar: the threshold. LBP: eight 32-bit words, a bit for each code that goes left.


class Tree(NamedTuple):
    nodes: list[Node]
    leaves: Sequence[float]


class Stage(NamedTuple):
    threshold: float
    trees: Sequence[Tree]


class Stages(NamedTuple):
    window: tuple[int, int]
    feature_type: str
    features: Sequence[Feature]
    stages: Sequence[Stage]

    def pack(self, card: Card, settings: Mapping[str, Any]) -> Container:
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
                "nodes": np.array([node[:3] for node in nodes], np.int32),
                "node_thresholds": np.array(tests if is_haar else [], np.float32),
                "node_subsets": np.array([] if is_haar else tests, np.int64).astype(np.uint32),
                "leaves": np.array([leaf for tree in trees for leaf in tree.leaves], np.float32),
                "tree_sizes": np.array([len(tree.nodes) for tree in trees], np.int32),
                "stage_sizes": np.array([len(stage.trees) for stage in self.stages], np.int32),
                "stage_thresholds": np.array([stage.threshold for stage in self.stages], np.float32),
            }
        return pack(KIND, card, {**settings, **arrays})

    @classmethod
    def unpack(cls, arrays: Arrays) -> Stages:
        """Read a checked model's arrays."""
        is_haar = not arrays["feature_type"][0]
        rows = arrays["features"].reshape(-1, 4 * RECTS_PER_FEATURE + 1).tolist()
        all_weights = (
            arrays["weights"].reshape(-1, RECTS_PER_FEATURE).tolist() if is_haar else [[]] * len(rows)
        )
        features = []
        for row, weights in zip(rows, all_weights, strict=True):
            count = max([1, *(slot + 1 for slot, weight in enumerate(weights) if weight)])
            features.append(
                Feature([tuple(row[4 * i : 4 * i + 4]) for i in range(count)], weights[:count], bool(row[-1]))
            )
        tests = (
            arrays["node_thresholds"][:, None]
            if is_haar
            else arrays["node_subsets"].view(np.int32).reshape(-1, SUBSET_WORDS)
        )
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
        return cls(window, FEATURE_TYPES[not is_haar], features, stages)
