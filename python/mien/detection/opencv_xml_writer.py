"""Writing a cascade in OpenCV's current XML layout."""

from collections.abc import Iterable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from mien._base.model import Arrays
from mien.detection.classic import OPENCV_ARITHMETIC, Stages


def write_cascade(arrays: Arrays) -> bytes:
    if any(arrays[name][0] != value for name, value in OPENCV_ARITHMETIC.items()):
        raise ValueError(
            'this model scans in a way that OpenCV cannot; train it with export="opencv" or -o X.xml'
        )
    cascade = Stages.unpack(arrays)
    is_haar = cascade.feature_type == "haar"
    root = Element("opencv_storage")
    top = SubElement(root, "cascade", type_id="opencv-cascade-classifier")
    SubElement(top, "stageType").text = "BOOST"
    SubElement(top, "featureType").text = cascade.feature_type.upper()
    _add(top, "height", [cascade.window[1]])
    _add(top, "width", [cascade.window[0]])
    _add(SubElement(top, "stageParams"), "maxWeakCount", [max(len(stage.trees) for stage in cascade.stages)])
    _add(SubElement(top, "featureParams"), "maxCatCount", [0 if is_haar else 256])
    _add(top, "stageNum", [len(cascade.stages)])
    stages = SubElement(top, "stages")
    for stage in cascade.stages:
        item = SubElement(stages, "_")
        _add(item, "maxWeakCount", [len(stage.trees)])
        _add(item, "stageThreshold", [stage.threshold])
        trees = SubElement(item, "weakClassifiers")
        for tree in stage.trees:
            entry = SubElement(trees, "_")
            _add(
                entry, "internalNodes", [number for node in tree.nodes for number in (*node[:3], *node.test)]
            )
            _add(entry, "leafValues", tree.leaves)
    features = SubElement(top, "features")
    for feature in cascade.features:
        item = SubElement(features, "_")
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
