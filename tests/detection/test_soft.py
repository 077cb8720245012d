import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import mien
from mien._base.model import pack
from mien.compat.cv2 import CascadeClassifier
from mien.detection.soft import PatchGeometry, SoftCascade
from synthetic import texture

GEOMETRY = PatchGeometry(10, 12, 16)
BORDER = 3
SIZE = (2 * (GEOMETRY.columns + 2 * BORDER), 2 * (GEOMETRY.rows + 2 * BORDER))


def patch_of(pixels, geometry=GEOMETRY):
    """A pose of the geometry's own size, in the middle, takes the pixels as they are."""
    pose = [pixels.shape[1] / 2, pixels.shape[0] / 2, geometry.object_pixels, 0, 0]
    return geometry.engine.cut(np.ascontiguousarray(pixels), np.array([pose], np.float32))


def planes_of(pixels):
    return GEOMETRY.engine.planes(patch_of(pixels), np.arange(1))[..., 0].astype(float)


def plain_channels(pixels):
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
    ]
    return np.array(channels)[:, BORDER:-BORDER, BORDER:-BORDER]


@pytest.mark.parametrize("seed", range(3))
def test_the_planes_follow_their_formulas(seed, on_each_target):
    pixels = texture(seed, *SIZE) // 4 + 60
    expected = plain_channels(pixels)
    first, *others = on_each_target(lambda: planes_of(pixels))
    assert all(np.array_equal(first, other) for other in others)
    assert (expected.std(axis=(1, 2)) > 0.5).all()
    np.testing.assert_allclose(first[:16], expected, atol=3)
    for pool, side in ((1, 2), (2, 4)):
        means = sliding_window_view(first[:16], (side, side), axis=(1, 2)).mean(axis=(3, 4))
        np.testing.assert_allclose(
            first[16 * pool : 16 * pool + 16, : 1 - side, : 1 - side], means, atol=pool
        )
    assert not first[48].any()


def test_two_sides_blend_what_the_ferns_see_in_a_patch_and_in_its_mirror_image():
    whole = SoftCascade.unpack(mien.Detector.load().arrays)
    cascade, stage = replace(whole, stages=whole.stages[:2]), whole.stages[1]
    geometry, random = stage.geometry, np.random.default_rng(0)
    size = 2 * (geometry.columns + 2 * BORDER), 2 * (geometry.rows + 2 * BORDER)
    images = [texture(seed, *size) for seed in random.integers(1000, size=40)]
    patches, mirrored = (
        np.vstack([patch_of(each[:, ::step], geometry) for each in images]) for step in (1, -1)
    )
    own, other = (geometry.sums(stage.classifier, each, 1) for each in (patches, mirrored))
    own_moves, other_moves = (geometry.sums(stage.regressor, each, 1) for each in (patches, mirrored))
    share = 1 / (1 + np.exp((other - own) / 2))
    scores, moves = cascade.predict_last_stage(patches, 1)
    # Rounding in the planes is not quite symmetric.
    expected = 2 * np.log((np.exp(own / 2) + np.exp(other / 2)) / 2)
    assert np.abs(scores[:, None] - expected).max() <= 0.1 * np.abs(own - other).mean()
    other_moves *= (-1, 1, 1, -1, 1)
    errors = moves - (share * own_moves + (1 - share) * other_moves)
    assert (np.abs(errors) <= 0.1 * np.abs(own_moves - other_moves).mean(axis=0)).all()


def test_a_model_survives_unpacking_pickling_and_a_new_threshold():
    model = mien.Detector.load()
    others = {
        name: model.arrays[name] for name in ("scale_factor", "min_score", "mean_positive", "box_style")
    }
    assert (
        mien.Detector(SoftCascade.unpack(model.arrays).pack(model.card, others)).to_bytes()
        == model.to_bytes()
    )
    assert pickle.loads(pickle.dumps(model)).is_soft
    assert model.with_min_score(7.5).min_score == 7.5
    assert model.with_min_score(7.5).with_min_score(model.min_score).to_bytes() == model.to_bytes()


@pytest.mark.parametrize(
    ("name", "index", "value", "words"),
    [
        ("tests", 0, 49, "test 0 reads outside"),
        ("tests", 8, 60, "test 1 reads outside"),
        ("stage_shapes", 0, 65, "4 to 64 cells"),
        ("stage_shapes", 8, 10**6, "runs past the last fern"),
        ("stage_shapes", 10, 0, "0 looks"),
        ("stage_shapes", 11, 3, "3 sides"),
        ("stage_shapes", 5, 2, "one side"),
        ("stage_numbers", 0, 120, "enlarges"),
        ("stage_numbers", 2, np.nan, "not finite"),
    ],
)
def test_a_damaged_model_is_refused_with_the_cause(name, index, value, words):
    arrays = {key: each.copy() for key, each in mien.Detector.load().arrays.items()}
    arrays[name][index] = value
    with pytest.raises(mien.ModelError, match=words):
        mien.Detector(pack("soft cascade", {}, arrays))


def test_it_describes_and_draws_itself():
    model = mien.Detector.load()
    columns, rows, scoring, *_ = model.arrays["stage_shapes"].reshape(-1, 6).T
    facts = model.describe()
    assert facts["scoring ferns"].split() == list(map(str, scoring))
    assert facts["cells"].startswith(f"{columns[0]}x{rows[0]} ")
    plain, first, *_ = np.array_split(np.asarray(model.draw_features(1)).astype(int), 2, axis=1)
    assert not np.ptp(plain, axis=2).any() and np.ptp(first, axis=2).any()


def test_opencv_has_no_place_for_a_soft_cascade(tmp_path):
    with pytest.raises(ValueError, match=r"face\.xml.*export='opencv'"):
        mien.Detector.load().save(tmp_path / "face.xml")
    with pytest.raises(mien.ModelError, match=r"face: .*mien\.Detector"):
        CascadeClassifier("face")
