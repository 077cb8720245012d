"""Reading OpenCV's cascades, in both of its layouts."""

from collections.abc import Buffer, Callable, Iterable
from itertools import batched
from xml.etree.ElementTree import Element

from mien._engine import LBP_SUBSET_WORDS, RECTS_PER_FEATURE, Container
from mien.detection.classic import FEATURE_TYPES, OPENCV_DEFAULTS, ClassicCascade
from mien.detection.opencv_storage import ROOT_TAG, parse_storage
from mien.detection.trees import Node, Stage, Tree
from mien.errors import ModelError
from mien.imaging.features import Feature, Rect

# A node starts with its left child, its right child and its feature.
_LINKS_PER_NODE = 3
# A Haar rectangle is x, y, width, height and then its weight.
_WEIGHT = 4


def read_cascade(data: Buffer, source: str) -> Container:
    root = parse_storage(data)
    if root.tag != ROOT_TAG or not len(root):
        raise ModelError(f"not an OpenCV cascade: expected a filled <{ROOT_TAG}>, found <{root.tag:.60}>")
    top = root[0]
    if all(top.find(tag) is None for tag in ("stages", "features")):
        # opencv_traincascade leaves a params.xml and a file for each stage beside the cascade.
        is_part = top.tag == "params" or top.tag.startswith("stage")
        hint = (
            "give the cascade.xml that training writes at its end"
            if is_part
            else "of OpenCV's models, mien runs only cascades"
        )
        raise ModelError(f"it is an OpenCV file that holds {top.tag!r:.60}, not a cascade; {hint}")
    cascade = _old_layout(top) if top.find("size") is not None else _new_layout(top)
    card = {"imported_from": "opencv", "source": source}
    return cascade.pack(card, {**OPENCV_DEFAULTS, "imported_from": "opencv"})


def _child(parent: Element, tag: str) -> Element:
    child = parent.find(tag)
    if child is None:
        raise ModelError(f"<{tag}> is missing")
    return child


def _numbers(element: Element, count: int | None = None) -> list[float]:
    # The numbers are either the element's own text, or one to a child.
    text = " ".join(element.itertext()) if len(element) else element.text or ""
    try:
        numbers = list(map(float, text.split()))
    except ValueError as error:
        raise ModelError(f"<{element.tag}>: {error}") from None
    if count is not None and len(numbers) != count:
        raise ModelError(f"<{element.tag}> holds {len(numbers)} numbers, expected {count}")
    return numbers


def _number(parent: Element, tag: str) -> float:
    return _numbers(_child(parent, tag), 1)[0]


def _whole(number: float, limit: int = 2**31) -> int:
    if not (number.is_integer() and -(2**31) <= number < limit):
        raise ModelError(f"expected a 32-bit integer, got {number}")
    return int(number)


def _each[T](name: str, items: Iterable[Element], read: Callable[[Element], T]) -> list[T]:
    """Read a list, saying in any error which item it was."""
    values: list[T] = []
    try:
        for item in items:
            values.append(read(item))
    except ModelError as error:
        raise ModelError(f"{name} {len(values)}: {error}") from None
    return values


def _rect(numbers: list[float]) -> Rect:
    return _whole(numbers[0]), _whole(numbers[1]), _whole(numbers[2]), _whole(numbers[3])


def _haar_feature(feature: Element) -> Feature:
    rows = [_numbers(rect, 5) for rect in _child(feature, "rects")]
    if not 1 <= len(rows) <= RECTS_PER_FEATURE:
        raise ModelError(f"has {len(rows)} rectangles, expected 1 to {RECTS_PER_FEATURE}")
    tilted = feature.find("tilted") is not None and _number(feature, "tilted") != 0
    return Feature([_rect(row) for row in rows], [row[_WEIGHT] for row in rows], tilted)


def _lbp_feature(feature: Element) -> Feature:
    return Feature([_rect(_numbers(_child(feature, "rect"), 4))])


def _new_layout(cascade: Element) -> ClassicCascade:
    """Read what opencv_traincascade writes: trees that refer to one list of features."""
    stage_type, feature_type = (
        (_child(cascade, tag).text or "").strip().strip('"') for tag in ("stageType", "featureType")
    )
    if stage_type != "BOOST" or feature_type.lower() not in FEATURE_TYPES:
        raise ModelError(
            f"a {stage_type} cascade of {feature_type} features; only BOOST with HAAR or LBP is supported"
        )
    is_haar = feature_type.lower() == "haar"
    per_node = _LINKS_PER_NODE + (1 if is_haar else LBP_SUBSET_WORDS)

    def read_tree(tree: Element) -> Tree:
        numbers = _numbers(_child(tree, "internalNodes"))
        if not numbers or len(numbers) % per_node:
            raise ModelError(
                f"<internalNodes> holds {len(numbers)} numbers, expected {per_node} for each node"
            )
        nodes = []
        for left, right, feature, *test in batched(numbers, per_node, strict=True):
            words = test if is_haar else [_whole(word, 2**32) for word in test]
            nodes.append(Node(_whole(left), _whole(right), _whole(feature), words))
        return Tree(nodes, _numbers(_child(tree, "leafValues"), len(nodes) + 1))

    def read_stage(stage: Element) -> Stage:
        return Stage(
            _number(stage, "stageThreshold"), _each("tree", _child(stage, "weakClassifiers"), read_tree)
        )

    stages = _each("stage", _child(cascade, "stages"), read_stage)
    features = _each("feature", _child(cascade, "features"), _haar_feature if is_haar else _lbp_feature)
    window = _whole(_number(cascade, "width")), _whole(_number(cascade, "height"))
    return ClassicCascade(window, feature_type.lower(), features, _with_plain_stumps(stages))


def _old_layout(cascade: Element) -> ClassicCascade:
    """Read what opencv_haartraining wrote: each node holds its own feature and leaves."""
    features: list[Feature] = []

    def read_tree(tree: Element) -> Tree:
        leaves: list[float] = []

        def read_child(node: Element, side: str) -> int:
            if node.find(f"{side}_val") is None:
                return _whole(_number(node, f"{side}_node"))
            leaves.append(_number(node, f"{side}_val"))
            return 1 - len(leaves)

        def read_node(node: Element) -> Node:
            features.append(_haar_feature(_child(node, "feature")))
            left, right = read_child(node, "left"), read_child(node, "right")
            return Node(left, right, len(features) - 1, [_number(node, "threshold")])

        nodes = _each("node", tree, read_node)
        if len(leaves) != len(nodes) + 1:
            raise ModelError(f"has {len(nodes)} nodes but {len(leaves)} leaves")
        return Tree(nodes, leaves)

    def read_stage(stage: Element) -> Stage:
        return Stage(_number(stage, "stage_threshold"), _each("tree", _child(stage, "trees"), read_tree))

    width, height = map(_whole, _numbers(_child(cascade, "size"), 2))
    return ClassicCascade(
        (width, height), "haar", features, _each("stage", _child(cascade, "stages"), read_stage)
    )


def _with_plain_stumps(stages: list[Stage]) -> list[Stage]:
    """In a file of stumps alone, OpenCV takes leaf 0 as left and leaf 1 as right, whichever way they are named."""
    if all(len(tree.nodes) == 1 for stage in stages for tree in stage.trees):
        for stage in stages:
            for tree in stage.trees:
                node = tree.nodes[0]
                if (node.left, node.right) in ((-1, 0), (0, 0), (-1, -1)):
                    tree.nodes[0] = Node.of_stump(node.feature, node.test)
    return stages
