import pickle

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import mien
from mien import _engine
from mien._base.model import pack
from mien.compat.cv2 import CascadeClassifier
from mien.detection.soft import PatchGeometry, SoftCascade
from resources import SAVED_BY_0_2
from synthetic import patches_of, texture

GEOMETRY = PatchGeometry(10, 12, 16)
BORDER = 3
STAGE_ARRAYS = {"stage_layouts", "stage_values", "tests", "leaves", "expansions", "rejections"}
SIZE = (2 * (GEOMETRY.columns + 2 * BORDER), 2 * (GEOMETRY.rows + 2 * BORDER))


def planes_of(pixels, chroma):
    """A pose of the geometry's own size, in the middle, takes the pixels as they are."""
    pose = [pixels.shape[1] / 2, pixels.shape[0] / 2, GEOMETRY.object_pixels, 0, 0]
    return GEOMETRY.engine.planes(patches_of(GEOMETRY, pixels, [pose], chroma), np.arange(1))[..., 0].astype(
        float
    )


def plain_channels(pixels, chroma):
    """The formulas of docs/formats.md, in floats."""

    def cells(values):
        return values.reshape(values.shape[0] // 2, 2, -1, 2).sum(axis=(1, 3))

    def around(values):
        return sliding_window_view(np.pad(values, 2), (5, 5)).mean(axis=(2, 3))

    dy, dx = (2 * each for each in np.gradient(pixels.astype(float)))
    straight, diagonal = np.abs(np.abs(dx) - np.abs(dy)), np.minimum(np.abs(dx), np.abs(dy))
    turn = np.arctan2(dy, dx) / (np.pi / 2)
    parts = [
        diagonal * (np.floor(turn) % 4 == k // 2) if k % 2 else straight * (turn.round() % 4 == k // 2)
        for k in range(8)
    ]
    magnitude, brightness = cells(sum(parts)), cells(pixels.astype(float)) / 4
    contrast = around(magnitude) + 2
    directions = [
        (cells(part) * (96 if k % 2 else 64) / contrast).clip(0, 127) for k, part in enumerate(parts)
    ]
    channels = [
        *directions,
        *((directions[k] + directions[k + 4]) / 2 for k in range(4)),
        (32 * magnitude / contrast).clip(0, 127),
        64 + (62.5 * (brightness - around(brightness)) / contrast).clip(-63, 63),
        brightness / 2,
        16 * np.log2(25 * contrast / 45.25),
        *((64 + 140.6 * (each - 128.0).clip(-80, 80) / (brightness + 24)).clip(0, 127) for each in chroma),
    ]
    return np.array(channels)[:, BORDER:-BORDER, BORDER:-BORDER]


@pytest.mark.parametrize("seed", range(3))
def test_the_planes_follow_their_formulas(seed, on_each_target):
    pixels = texture(seed, *SIZE) // 4 + 60
    chroma = [texture(seed + 10 + k, SIZE[0] // 2, SIZE[1] // 2) for k in range(2)]
    expected = plain_channels(pixels, chroma)
    first, *others = on_each_target(lambda: planes_of(pixels, chroma))
    assert all(np.array_equal(first, other) for other in others)
    assert (expected.std(axis=(1, 2)) > 0.5).all()
    np.testing.assert_allclose(first[:18], expected, atol=3)
    for pool, side in ((1, 2), (2, 4)):
        means = sliding_window_view(first[:18], (side, side), axis=(1, 2)).mean(axis=(3, 4))
        np.testing.assert_allclose(
            first[18 * pool : 18 * pool + 18, : 1 - side, : 1 - side], means, atol=pool
        )
    assert not first[54].any()


def test_a_model_survives_unpacking_pickling_and_a_new_threshold():
    model = mien.Detector.load()
    unpacked = SoftCascade.unpack(model.arrays)
    others = {name: array for name, array in model.arrays.items() if name not in STAGE_ARRAYS}
    again = mien.Detector(unpacked.pack(model.card, others))
    assert again.arrays.keys() == model.arrays.keys()
    assert all(np.array_equal(again.arrays[name], array) for name, array in model.arrays.items())
    assert pickle.loads(pickle.dumps(model)).is_soft
    assert model.with_min_score(7.5).min_score == 7.5
    assert again.with_min_score(7.5).with_min_score(model.min_score).to_bytes() == again.to_bytes()


def assert_refused(arrays, name, index, value, words):
    arrays = {key: each.copy() for key, each in arrays.items()}
    arrays[name][index] = value
    with pytest.raises(mien.ModelError, match=words):
        mien.Detector(pack("soft cascade", {}, arrays))


@pytest.mark.parametrize(
    ("name", "index", "value", "words"),
    [
        ("tests", 0, 55, "test 0 reads outside"),
        ("tests", 8, 64, "test 1 reads outside"),
        ("stage_layouts", 0, 65, "4 to 64 cells"),
        ("stage_layouts", 4, 1, "stage 0 has impossible sizes.*1 views"),
        ("stage_layouts", 11, 10**6, "runs past the last fern"),
        ("stage_layouts", 12, 17, "17 bytes a leaf"),
        ("stage_layouts", 13, 65, "65 views"),
        ("stage_layouts", 14, 0, "0 backgrounds"),
        ("stage_layouts", 15, 0, "0 looks"),
        ("stage_layouts", 16, 8, "at least one counts"),
        ("stage_values", 0, 120, "enlarges"),
        ("stage_values", 2, np.nan, "not finite"),
        ("expansions", 5, np.inf, "not finite"),
        ("any_roll_from", 0, -1, "any_roll_from"),
    ],
)
def test_a_damaged_model_is_refused_with_the_cause(name, index, value, words):
    assert_refused(mien.Detector.load().arrays, name, index, value, words)


@pytest.mark.parametrize(
    ("name", "index", "value", "words"),
    [
        ("tests", 0, 49, "a test reads outside"),
        ("tests", 8, 60, "test 1 reads outside"),
        ("stage_shapes", 0, 65, "4 to 64 cells"),
        ("stage_shapes", 8, 10**6, "runs past the last fern"),
        ("stage_shapes", 10, 0, "0 looks"),
        ("stage_shapes", 11, 3, "3 sides"),
        ("stage_shapes", 5, 2, "stage 0 has 2 sides"),
        ("stage_numbers", 0, 120, "enlarges"),
        ("stage_numbers", 2, np.nan, "not finite"),
    ],
)
def test_a_damaged_model_of_0_2_is_refused_with_the_cause(name, index, value, words):
    assert_refused(_engine.Container.read(SAVED_BY_0_2 / "soft.mien").arrays(), name, index, value, words)


def test_it_describes_and_draws_itself():
    model = mien.Detector.load()
    columns, rows, ferns, *_ = model.arrays["stage_layouts"].reshape(-1, 9).T
    facts = model.describe()
    assert facts["ferns"].split() == list(map(str, ferns))
    assert facts["cells"].startswith(f"{columns[0]}x{rows[0]} ")
    plain, first, *_ = np.array_split(np.asarray(model.draw_features(1)).astype(int), 2, axis=1)
    assert not np.ptp(plain, axis=2).any() and np.ptp(first, axis=2).any()


def test_opencv_has_no_place_for_a_soft_cascade(tmp_path):
    with pytest.raises(ValueError, match=r"face\.xml.*export='opencv'"):
        mien.Detector.load().save(tmp_path / "face.xml")
    with pytest.raises(mien.ModelError, match=r"face: .*mien\.Detector"):
        CascadeClassifier("face")
