import gzip

import cv2
import pytest

from mien import Detector, ModelError
from mien.compat.cv2 import CascadeClassifier
from synthetic import cascade_xml, edge_cascade_xml, haar_feature, random_cascade_xml, tag, texture, written

EDGE = edge_cascade_xml(12)
HALVES = haar_feature([(0, 0, 12, 12, -1), (6, 0, 6, 12, 2)])


def one_stump(feature=HALVES, nodes=(0, -1, 0, 0), leaves=(-1, 1), kind="HAAR"):
    return cascade_xml((12, 12), [feature], [(0, [(nodes, leaves)])], kind)


def old_layout(last_leaf="right_val"):
    diamond = haar_feature([(5, 1, 6, 4, -1), (5, 1, 3, 4, 2)], tilted=True)
    root = tag(
        "_", tag("feature", HALVES), tag("threshold", 0.01), tag("left_node", 1), tag("right_val", 0.7)
    )
    child = tag("_", tag("feature", diamond), tag("threshold", 0), tag("left_val", -1), tag(last_leaf, 0.4))
    stage = tag(
        "_",
        tag("trees", tag("_", root, child)),
        tag("stage_threshold", 0.1),
        tag("parent", -1),
        tag("next", -1),
    )
    return '<?xml version="1.0"?>\n' + tag(
        "opencv_storage", tag("old", tag("size", 12, 14), tag("stages", stage))
    )


@pytest.mark.parametrize(
    "xml", [old_layout(), one_stump(nodes=(-1, 0, 0, 0))], ids=["old trees", "swapped stump"]
)
def test_files_are_read_as_opencv_reads_them(xml, tmp_path):
    path, image = str(written(tmp_path, xml)), texture(0, 60, 50)
    found, expected = (
        library(path).detectMultiScale3(image, minNeighbors=0, outputRejectLevels=True)
        for library in (CascadeClassifier, cv2.CascadeClassifier)
    )
    assert sorted(zip(found[0].tolist(), found[2], strict=True)) == sorted(
        zip(expected[0].tolist(), expected[2], strict=True)
    )


@pytest.mark.parametrize(
    "data",
    [
        EDGE.encode("utf-8-sig"),
        EDGE.encode("utf-16"),
        EDGE.replace("\n", "\r\n"),
        "\n  " + EDGE,
        EDGE.replace("<stages>", "<!-- a note --><stages>"),
    ],
    ids=["bom", "utf-16", "crlf", "leading space", "comment"],
)
def test_files_that_an_editor_saved(data, tmp_path):
    assert (
        Detector.load(written(tmp_path, data)).to_bytes() == Detector.load(written(tmp_path, EDGE)).to_bytes()
    )


DECLARATION, BODY = EDGE.encode().split(b"?>")
DECLARATION += b"?>"
PLAIN = DECLARATION + BODY
NOT_QUITE_XML = {
    "dashes in a comment": DECLARATION + b"<!------\n a -- b\n------->" + BODY,
    "latin-1 in a comment": DECLARATION + b"<!-- 90\xb0 -->" + BODY,
    "markup in a comment": DECLARATION + b"<!-- <html> </opencv_storage> & -->" + BODY,
    "a long comment": DECLARATION + b"<!--" + b" licence\n" * 10_000 + b"-->" + BODY,
    "a comment between numbers": PLAIN.replace(b"0 -1 0", b"0<!-- left -->-1 0"),
    "shift jis": b'<?xml version="1.0" encoding="Shift_JIS"?><!-- \x8a\xe7 -->' + BODY,
    "a false encoding": b'<?xml version="1.0" encoding="UTF-16"?>' + BODY,
    "an unknown encoding": b'<?xml version="1.0" encoding="ansi"?>' + BODY,
    "no version": b"<?xml?>" + BODY,
    "latin-1 and entities in a text": PLAIN.replace(b"<stages>", b"<by>Jos\xe9&nbsp;N</by><stages>"),
    "zeros at the end": PLAIN + b"\n\0\0 more",
    "an open comment at the end": PLAIN + b"\n<!-- the end",
    "a second root": PLAIN + BODY,
    "a wrong count of stages": PLAIN.replace(b"<stages>", b"<stageNum>7</stageNum><stages>"),
    "an infinite threshold": PLAIN.replace(b"0.25", b"-.Inf"),
}


def assert_loads_as_in_opencv(path):
    image = texture(0, 60, 50)
    image[:20, :10], image[:20, 10:20] = 0, 255
    expected = cv2.CascadeClassifier(str(path)).detectMultiScale(image, minNeighbors=0)
    found = CascadeClassifier(path).detectMultiScale(image, minNeighbors=0)
    assert len(expected) and sorted(found.tolist()) == sorted(expected.tolist())
    assert (
        Detector.from_bytes(path.read_bytes()).arrays["leaves"].tolist()
        == Detector.load(path).arrays["leaves"].tolist()
    )


@pytest.mark.parametrize("oddity", NOT_QUITE_XML)
def test_what_only_opencv_takes_for_xml(oddity, tmp_path):
    assert NOT_QUITE_XML[oddity] != PLAIN
    assert_loads_as_in_opencv(written(tmp_path, NOT_QUITE_XML[oddity]))


def copy_node(node, name, storage):
    if node.isMap() or node.isSeq():
        is_map = node.isMap()
        keys = node.keys() if is_map else [""] * node.size()
        children = [(key, node.getNode(key) if is_map else node.at(i)) for i, key in enumerate(keys)]
        is_flat = not is_map and not (children[0][1].isMap() or children[0][1].isSeq())
        storage.startWriteStruct(
            name,
            cv2.FileNode_MAP if is_map else cv2.FileNode_SEQ | cv2.FileNode_FLOW * is_flat,
            "a-type" * (name == "top"),
        )
        for key, child in children:
            copy_node(child, key, storage)
        storage.endWriteStruct()
    else:
        storage.write(
            name, node.string() if node.isString() else int(node.real()) if node.isInt() else node.real()
        )


@pytest.mark.parametrize("suffix", [".yml", ".json", ".xml.gz", ".yml.gz"])
@pytest.mark.parametrize(
    "xml",
    [
        old_layout(),
        random_cascade_xml(0, stages=2, nodes=2, tilted=True),
        random_cascade_xml(0, stages=2, lbp=True),
    ],
    ids=["old", "haar", "lbp"],
)
def test_every_form_in_which_opencv_stores_a_cascade(xml, suffix, tmp_path):
    original, path = (
        cv2.FileStorage(str(written(tmp_path, xml)), cv2.FileStorage_READ),
        tmp_path / f"copy{suffix}",
    )
    storage = cv2.FileStorage(str(path), cv2.FileStorage_WRITE)
    storage.writeComment('by "José", at http://example.org')
    copy_node(original.getFirstTopLevelNode(), "top", storage)
    storage.release()
    assert_loads_as_in_opencv(path)


BAD_FILES = {
    "truncated or malformed XML": EDGE[: len(EDGE) // 2],
    "found <dataset>": "<dataset><images/></dataset>",
    "holds 'opencv_lbphfaces', not a cascade": tag(
        "opencv_storage", tag("opencv_lbphfaces", tag("radius", 1))
    ),
    "give the cascade.xml": tag("opencv_storage", tag("params", tag("stageType", "BOOST"))),
    r"malformed XML: mismatched tag: line 4\b": "<!--\n--\n-->\n<opencv_storage></a>",
    "malformed YAML or JSON: .*line 3": "%YAML:1.0\ncascade:\n  stages: [ 1 }\n",
    "an alias": "%YAML:1.0\ncascade:\n  a: &a [1]\n  stages: *a\n",
    "nested too deeply": '{"stages": ' + "[" * 100,
    "truncated: the gzip stream": gzip.compress(EDGE.encode())[:-20],
    "damaged gzip stream": gzip.compress(EDGE.encode())[:10] + b"\xff" * 20,
    "the limit for an archive of its size": gzip.compress(b"<" + b" " * 2**25),
    "HOG features; only BOOST with HAAR or LBP": one_stump(kind="HOG"),
    "<width> is missing": EDGE.replace("width", "breadth"),
    "stage 0: <stageThreshold>: .*'0,25'": EDGE.replace("0.25", "0,25"),
    "has no stages": cascade_xml((12, 12), [HALVES], []),
    "stage 0: tree 0: <internalNodes> holds 3 numbers": one_stump(nodes=(0, -1, 0)),
    "<leafValues> holds 3 numbers, expected 2": one_stump(leaves=(1, 2, 3)),
    "expected a 32-bit integer, got 0.5": one_stump(nodes=(0, -1, 0.5, 0)),
    "uses feature 1 of 1": one_stump(nodes=(0, -1, 1, 0)),
    "impossible child -2": one_stump(nodes=(0, -2, 0, 0)),
    "'leaves' holds a value that is not finite": one_stump(leaves=(1e60, 1)),
    "feature 0: has 4 rectangles": one_stump(haar_feature([(0, 0, 2, 2, 1)] * 4)),
    "rectangle 8 0 5 2 leaves the 12x12 window": one_stump(haar_feature([(8, 0, 5, 2, 1)])),
    r"rectangle 1 0 2 2 \(tilted\) leaves": one_stump(haar_feature([(1, 0, 2, 2, 1)], True)),
    r"rectangle 6 4 5 4 \(tilted\) leaves": one_stump(haar_feature([(6, 4, 5, 4, 1)], True)),
    r"rectangle 1 0 4 4 \(3x3 cells\) leaves": one_stump(
        tag("rect", 1, 0, 4, 4), (0, -1, 0, *[0] * 8), kind="LBP"
    ),
    "stage 0: tree 0: node 1: <right_node> is missing": old_layout("other"),
}


@pytest.mark.parametrize("definition", ['<!ENTITY e "text">', '<!ATTLIST _ a CDATA "text">'])
def test_definitions_that_could_expand_are_refused(definition, tmp_path):
    text = EDGE.replace("<opencv_storage>", f"<!DOCTYPE opencv_storage [{definition}]><opencv_storage>")
    with pytest.raises(ModelError, match=r"model\.xml: .*no DOCTYPE definitions"):
        Detector.load(written(tmp_path, text))


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_files_give_the_path_and_the_cause(cause, tmp_path):
    with pytest.raises(ModelError, match=rf"model\.xml: .*{cause}"):
        Detector.load(written(tmp_path, BAD_FILES[cause]))
