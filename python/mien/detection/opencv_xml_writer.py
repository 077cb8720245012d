"""Writing a cascade in OpenCV's current XML layout."""

from collections.abc import Iterable, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from mien.detection.trees import Stage
from mien.imaging.features import Feature

_LBP_CODES = 256


def write_cascade(
    window: tuple[int, int], feature_type: str, features: Sequence[Feature], stages: Sequence[Stage]
) -> bytes:
    (width, height), is_haar = window, feature_type == "haar"
    root = Element("opencv_storage")
    top = SubElement(root, "cascade", type_id="opencv-cascade-classifier")
    SubElement(top, "stageType").text = "BOOST"
    SubElement(top, "featureType").text = feature_type.upper()
    _add(top, "height", [height])
    _add(top, "width", [width])
    _add(SubElement(top, "stageParams"), "maxWeakCount", [max(len(stage.trees) for stage in stages)])
    _add(SubElement(top, "featureParams"), "maxCatCount", [0 if is_haar else _LBP_CODES])
    _add(top, "stageNum", [len(stages)])
    stage_list = SubElement(top, "stages")
    for stage in stages:
        item = SubElement(stage_list, "_")
        _add(item, "maxWeakCount", [len(stage.trees)])
        _add(item, "stageThreshold", [stage.threshold])
        trees = SubElement(item, "weakClassifiers")
        for tree in stage.trees:
            entry = SubElement(trees, "_")
            rows = [(node.left, node.right, node.feature, *node.test) for node in tree.nodes]
            _add(entry, "internalNodes", [number for row in rows for number in row])
            _add(entry, "leafValues", tree.leaves)
    feature_list = SubElement(top, "features")
    for feature in features:
        item = SubElement(feature_list, "_")
        if is_haar:
            rects = SubElement(item, "rects")
            for rect, weight in zip(feature.rects, feature.weights, strict=True):
                _add(rects, "_", [*rect, weight])
            _add(item, "tilted", [int(feature.tilted)])
        else:
            _add(item, "rect", feature.rects[0])
    ElementTree.indent(root)
    return b'<?xml version="1.0"?>\n' + ElementTree.tostring(root) + b"\n"


def _add(parent: Element, tag: str, numbers: Iterable[float]) -> None:
    # Nine digits bring any float32 back exactly.
    SubElement(parent, tag).text = " ".join(str(n) if isinstance(n, int) else f"{n:.8e}" for n in numbers)
