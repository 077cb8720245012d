from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import mien
from drawn import FACE, backgrounds, badge_data, with_badges
from mien import _engine
from mien._base.model import pack
from mien.evaluation.matching import iou
from mien.training.cascades.soft.orientation import orientations_of
from mien.training.cascades.soft.samples import Copies, Pose, Sample

SMALL = {
    "window": (16, 16),
    "scan_ferns": 8,
    "stage_ferns": (8, 24),
    "move_ferns": 48,
    "positives": 1500,
    "negatives": 1500,
    "mining_effort": 2,
    "search_tests": 128,
    "search_samples": 1000,
    "false_positives": 10,
}
DATA, BACKGROUNDS, UNSEEN = badge_data(60), backgrounds(20), badge_data(30, seed=7, sides=(20, 70))


def train(data=DATA, others=BACKGROUNDS, **settings):
    return mien.train_detector(data, others, **{**SMALL, **settings})


@pytest.fixture(scope="module")
def model():
    return train()


def test_the_default_finds_unseen_objects_at_its_own_threshold(model):
    report = mien.evaluate_detector(model, UNSEEN)
    assert model.is_soft
    assert report.recall >= 0.9 and report.false_positives <= 6


def test_moving_candidates_tightens_their_boxes(model):
    def tightness(detector):
        return np.median(
            [iou(detector.detect(each.image, min_score=-np.inf).boxes[:1], each.boxes) for each in UNSEEN]
        )

    assert tightness(model) > max(0.85, tightness(train(move_ferns=0)) + 0.03)


def test_it_learns_from_crops_and_classifies_them():
    def crops(count, seed):
        images, boxes = with_badges(count, seed)
        return [
            image[y : y + h, x : x + w] for image, (x, y, w, h) in zip(images, boxes.astype(int), strict=True)
        ]

    cut = crops(80, 0)
    detector = train(mien.read_dataset(cut, boxes=[(0, 0, *each.shape[::-1]) for each in cut]))
    assert detector.card["training"]["context"] == 0
    assert mien.evaluate_detector(detector, UNSEEN).recall_at(3) >= 0.85
    assert detector.classify(crops(40, 5)).accepted.mean() >= 0.8
    assert detector.classify([each[:30, :30] for each in backgrounds(40, 9)]).accepted.mean() <= 0.1


def test_the_seed_alone_decides_the_model(model, on_each_target):
    assert set(on_each_target(lambda: train(threads=1).to_bytes())) == {model.to_bytes()}
    assert train(threads=3).to_bytes() == model.to_bytes() != train(seed=1).to_bytes()


def test_a_resumed_run_gives_the_same_model_and_a_damaged_checkpoint_is_named(model, tmp_path):
    path, steps = tmp_path / "run", []

    def stop(step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(checkpoint=path, callback=stop)
    saved = _engine.Container.read(path)
    assert train(checkpoint=path, resume=True, callback=steps.append).to_bytes() == model.to_bytes()
    assert [step.number for step in steps] == [2, 3]
    damaged = pack(
        "checkpoint", mien._base.model.read_card(saved), {**saved.arrays(), "history": np.zeros(3)}
    )
    path.write_bytes(damaged.bytes())
    with pytest.raises(mien.ModelError, match="run: the checkpoint is damaged"):
        train(checkpoint=path, resume=True)


def test_boxes_are_moved_even_where_the_scan_leaves_no_negatives():
    easy = train(scan_ferns=64, mining_effort=0.1)
    assert "negatives ran out" in easy.card["stopped"]
    assert easy.arrays["stage_shapes"].reshape(-1, 6)[:, 3].tolist() == [0, 48]
    assert mien.evaluate_detector(easy, UNSEEN).recall >= 0.9


def test_without_negatives_it_says_so():
    hidden = [replace(each, ignored=np.array([[0, 0, 120, 90]], np.float32)) for each in DATA]
    with pytest.raises(mien.DatasetError, match="negatives ran out"):
        train(replace(DATA, images=tuple(hidden)), None)


@pytest.mark.parametrize("window", [(6, 6), (6, 100), (200, 190)])
def test_any_window_trains(window):
    assert train(window=window, stage_ferns=[8], move_ferns=8, false_positives=1e3).window == window


def test_a_setting_of_the_other_kind_of_cascade_is_an_error():
    with pytest.raises(ValueError, match=r'stages is a setting of classic.*preset="classic"'):
        mien.train_detector(DATA, BACKGROUNDS, stages=1)
    with pytest.raises(ValueError, match=r"looks is a setting of soft.*the preset paper"):
        mien.train_detector(DATA, BACKGROUNDS, preset="paper", looks=2)


def test_rolls_come_from_the_points_and_count_as_the_engine_does():
    degrees = np.array([-25, 0, 25])
    turned = (FACE @ [1, 1j]) * np.exp(-1j * np.radians(degrees))[:, None]
    shapes = np.stack([turned.real, turned.imag], axis=-1)
    np.testing.assert_allclose(
        np.degrees(orientations_of(np.vstack([shapes, shapes[:1] * np.nan])).rolls), [*degrees, 0], atol=1e-6
    )
    geometry, image = (
        _engine.PatchGeometry(6, 6, 12),
        Image.fromarray(with_badges(1)[0][0]).reduce(6).resize((80, 80)),
    )
    upright, rolled = (
        geometry.cut(
            np.asarray(image.rotate(each, Image.Resampling.BICUBIC)),
            np.array([[40, 40, 12, np.radians(each), 0]], np.float32),
        )
        for each in (0, 25)
    )
    assert np.abs(upright.astype(int) - rolled).max() <= 4 < np.ptp(upright)


def test_a_face_faces_where_its_nose_points_at_any_roll():
    noses = np.array([-6, -4, -3, -1, 0, 0, 1, 3, 4, 6])
    points = np.tile([-10 - 10j, 10 - 10j, 0, -8 + 10j, 8 + 10j], (10, 1))
    points[:, 2] += noses
    points *= np.exp(1j * np.random.default_rng(0).uniform(-0.3, 0.3, (10, 1)))
    facings = orientations_of(np.stack([points.real, points.imag], axis=-1)).facings
    assert facings[np.abs(noses) != 1].tolist() == [-1, -1, -1, 0, 0, 1, 1, 1]


def test_the_moves_left_lead_to_the_truth():
    random = np.random.default_rng(0)
    copies = Copies([Sample(BACKGROUNDS[0], Pose(50, 40, 20, 0.3, -0.1))], 50, random, 1)
    copies.disturb(random.normal(0, 0.15, (50, 4)))
    np.testing.assert_allclose(_engine.moved(copies.poses, copies.moves_left()), copies.truth, atol=1e-4)
