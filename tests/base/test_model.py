import json
import struct

import numpy as np
import pytest

from mien import Detector, Landmarker, ModelError
from mien._engine import Container
from mien.landmarks.dlib_dat import DLIB_ARITHMETIC
from synthetic import dlib_dat, landmarker, random_cascade_xml, random_forests, written


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    exact = landmarker(*random_forests(0))
    return {
        "haar": Detector.load(written(folder, random_cascade_xml(0, nodes=3))),
        "lbp": Detector.load(written(folder, random_cascade_xml(0, lbp=True))),
        "exact": exact,
        "coded": exact.compact(16),
    }


def refusal(model, arrays, folder):
    """The message for a file of these arrays, whose checksum is right."""
    path = written(folder, Container.pack(list(arrays.items())).bytes().tobytes(), "bad.mien")
    with pytest.raises(ModelError, match=r"bad\.mien: ") as caught:
        type(model).load(path)
    return str(caught.value)


@pytest.mark.parametrize("kind", ["haar", "lbp", "exact", "coded"])
def test_the_file_has_the_documented_layout(kind, models, tmp_path):
    model = models[kind]
    model.save(tmp_path / "model.mien")
    data = (tmp_path / "model.mien").read_bytes()
    magic, version, count, size = struct.unpack_from("<8sIIQ", data)
    assert (magic, version, count, size) == (b"\x89MIEN\r\n\x1a", 1, len(model.arrays), len(data))
    for name, letter, width, offset, length in struct.iter_unpack("<46scBQQ", data[64 : 64 + 64 * count]):
        stored = np.frombuffer(data, f"<{letter.decode()}{width}", length, offset)
        np.testing.assert_array_equal(stored, model.arrays[name.rstrip(b"\0").decode()], strict=True)
        assert offset % 64 == 0
    assert json.loads(model.arrays["card"].tobytes()) == model.card
    assert type(model).load(tmp_path / "model.mien").to_bytes() == data


def test_arrays_cannot_be_changed(models):
    leaves = models["haar"].arrays["leaves"]
    with pytest.raises(ValueError, match="read-only"):
        leaves[0] = 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        leaves.flags.writeable = True


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "the file is empty"),
        (lambda data: b"hello", "not a .mien model"),
        (lambda data: data[:30], "truncated"),
        (lambda data: data[:-64], "truncated"),
        (lambda data: data + b"\n", "too long"),
        (lambda data: data[:-1] + b"\1", "damaged: the checksum"),
        (lambda data: data[:8] + b"\x63" + data[9:], "format version 99"),
    ],
)
def test_damaged_files(damage, cause, models, tmp_path):
    with pytest.raises(ModelError, match=rf"bad\.mien: {cause}"):
        Detector.load(written(tmp_path, damage(models["haar"].to_bytes()), "bad.mien"))


@pytest.mark.parametrize(("model_type", "other"), [(Detector, "exact"), (Landmarker, "haar")])
def test_missing_files_and_the_wrong_kind(model_type, other, models, tmp_path):
    path = tmp_path / "model.mien"
    with pytest.raises(FileNotFoundError, match=r"model\.mien"):
        model_type.load(path)
    models[other].save(path)
    with pytest.raises(ModelError, match=r"model\.mien: it holds a .*, expected a "):
        model_type.load(path)


def test_a_peers_file_of_the_other_kind_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"a\.dat: it holds a dlib shape predictor, expected a detector"):
        Detector.load(written(tmp_path, dlib_dat(*random_forests(0)), "a.dat"))
    with pytest.raises(ModelError, match=r"a\.xml: it holds an OpenCV cascade, expected a landmarker"):
        Landmarker.load(written(tmp_path, random_cascade_xml(0), "a.xml"))


def test_a_bundled_model_loads_by_name_unless_a_file_has_that_name(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "face_68").mkdir()
    assert Detector.load("face").card["name"] == "face"
    assert Landmarker.load("face_68").point_count == 68
    with pytest.raises(ModelError, match="face_68: it holds a shape model, expected a detector"):
        Detector.load("face_68")
    (tmp_path / "face").write_bytes(models["haar"].to_bytes())
    assert Detector.load("face").window == (20, 20)


@pytest.mark.parametrize("kind", ["haar", "lbp", "exact", "coded"])
def test_every_array_is_checked_for_presence_type_and_length(kind, models, tmp_path):
    model = models[kind]
    for name in model.arrays.keys() - {"imported_from", "box_style"}:
        array = model.arrays[name]
        others = {key: value for key, value in model.arrays.items() if key != name}
        assert name in refusal(model, others, tmp_path)
        assert name in refusal(model, others | {name: array.astype(np.int64)}, tmp_path)
        for resized in [array[:-1], np.append(array, array[-1:])] if array.size else []:
            refusal(model, others | {name: resized}, tmp_path)


@pytest.mark.parametrize(
    ("kind", "name", "index", "value", "cause"),
    [
        ("haar", "window_width", 0, 257, "window_width is 257, expected 3 to 256"),
        ("haar", "window_height", 0, 20.5, "whole number"),
        ("haar", "feature_type", 0, 2, "feature_type is 2"),
        ("haar", "scale_factor", 0, 1, "scale_factor is 1, expected 1.001"),
        ("haar", "contrast_floor", 0, np.nan, "contrast_floor is nan"),
        *(
            ("haar", "features", 13 + side, value, "feature 1: rectangle")
            for side in range(12)
            for value in (-1, 21, 2**31 - 1)
        ),
        ("haar", "features", 12, 2, "feature 0 has a bad tilt"),
        ("lbp", "features", 12, 1, "feature 0 has a bad tilt"),
        ("lbp", "features", 2, 7, "(3x3 cells) leaves the 20x20 window"),
        ("lbp", "features", 3, 7, "(3x3 cells) leaves the 20x20 window"),
        ("haar", "nodes", 2, 72, "tree 0 uses feature 72 of 72"),
        ("haar", "nodes", 2, -1, "tree 0 uses feature -1"),
        *(
            ("haar", "nodes", side, child, f"impossible child {child}")
            for side in (6, 7)
            for child in (-4, 1, 2, 3)
        ),
        ("haar", "nodes", slice(0, 2), 0, "node 1 has no parent"),
        ("haar", "tree_sizes", 0, 0, "tree 0 has 0 nodes"),
        ("haar", "tree_sizes", 0, 256, "expected 1 to 255"),
        ("haar", "tree_sizes", -1, 4, "runs past the last node"),
        ("haar", "stage_sizes", 0, 0, "stage 0 has 0 trees"),
        ("haar", "stage_sizes", -1, 7, "stage 3 has 7 trees, of 6 left"),
        ("haar", "stage_sizes", -1, 5, "use 23 of 24 trees"),
        *(
            ("haar", name, -1, np.inf, f"'{name}' holds a value")
            for name in ("weights", "leaves", "node_thresholds", "stage_thresholds")
        ),
        *(
            ("exact", "levels", size, value, "level 0 has impossible sizes")
            for size in range(4)
            for value in (-1, 2**20)
        ),
        ("exact", "levels", -3, 13, "level 2 runs past the end of the splits"),
        ("exact", "levels", -3, 11, "longer than the levels need"),
        ("exact", "anchors", -1, 5, "level 2 anchors a pixel to point 5 of 5"),
        ("exact", "anchors", 0, -1, "point -1 of 5"),
        ("exact", "splits", 0, 30, "level 0 splits on pixel 30 of 30"),
        ("exact", "splits", 7, -1, "level 0 splits on pixel"),
        ("exact", "default_starts", 0, 2, "default_starts is 2, expected 1 to 1"),
        *(
            ("exact", name, -1, np.nan, f"'{name}' holds a value")
            for name in ("mean_shape", "offsets", "leaves")
        ),
        *(("coded", name, -1, np.nan, f"'{name}' holds a value") for name in ("scales", "constants")),
    ],
)
def test_inconsistent_values(kind, name, index, value, cause, models, tmp_path):
    changed = models[kind].arrays[name].copy()
    changed[index] = value
    assert cause in refusal(models[kind], {**models[kind].arrays, name: changed}, tmp_path)


@pytest.mark.parametrize("key", ["\ud800", "\x1b[2J"], ids=["surrogate", "terminal escape"])
def test_card_keys_must_be_printable(key, models, tmp_path):
    card = np.frombuffer(json.dumps({key: 1}).encode(), np.uint8)
    assert "unprintable key" in refusal(models["haar"], {**models["haar"].arrays, "card": card}, tmp_path)


def test_a_small_model_is_not_decoded_into_gigabytes(tmp_path):
    coordinates, trees, leaves, size = 2**15, 17, 2**10, 32
    mean, [level] = random_forests(0, points=coordinates // 2, levels=1, trees=0)
    coded = level._replace(
        splits=np.zeros((trees, 3, leaves - 1), np.int16),
        leaves=None,
        codes=np.zeros((trees, leaves, size), np.uint8),
        scales=np.zeros(2 * size, np.float32),
        directions=np.zeros((size, coordinates, 2), np.int16),
        constants=mean,
    )
    model = landmarker(mean, [coded], **DLIB_ARITHMETIC)
    with pytest.raises(ValueError, match=r"model\.dat: the leaves cannot be decoded"):
        model.save(tmp_path / "model.dat")
    with pytest.raises(ValueError, match="the leaves cannot be decoded"):
        model.compact(16)
    assert model.compact(size).to_bytes() == model.to_bytes()


def test_an_unknown_suffix_writes_nothing(models, tmp_path):
    with pytest.raises(ValueError, match=r"model\.txt"):
        models["haar"].save(tmp_path / "model.txt")
    assert not list(tmp_path.iterdir())
