import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import mien
from drawn import FACE, backgrounds, badge_data, with_badges
from mien import _engine
from mien._base.model import pack, read_card
from mien.detection.soft import PatchGeometry, SoftCascade
from mien.evaluation.matching import iou
from mien.training.cascades.soft.orientation import orientations_of
from mien.training.cascades.soft.poses import disturbed, moves_between
from resources import SAVED_BY_0_2
from synthetic import patches_of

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


def tightness(detector):
    return np.median(
        [iou(detector.detect(each.image, min_score=-np.inf).boxes[:1], each.boxes) for each in UNSEEN]
    )


def test_moving_candidates_tightens_their_boxes(model):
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
    damaged = pack("checkpoint", read_card(saved), {**saved.arrays(), "history": np.zeros(3)})
    path.write_bytes(damaged.bytes())
    with pytest.raises(mien.ModelError, match="run: the checkpoint is damaged"):
        train(checkpoint=path, resume=True)


def test_boxes_are_moved_even_where_the_scan_leaves_no_negatives():
    easy = train(scan_ferns=64, mining_effort=0.1)
    assert "negatives ran out" in easy.card["stopped"]
    assert easy.card["stages"][0]["ferns"] < 64 and tightness(easy) > 0.85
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
    image = Image.fromarray(with_badges(1)[0][0]).reduce(6).resize((80, 80))
    geometry = PatchGeometry(6, 6, 12, colour=False)
    upright, rolled = (
        patches_of(
            geometry, image.rotate(each, Image.Resampling.BICUBIC), [[40, 40, 12, np.radians(each), 0]]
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
    truth = np.tile(np.float32([50, 40, 20, 0.3, -0.1]), (50, 1))
    poses = disturbed(truth, np.random.default_rng(0).normal(0, 0.15, (50, 4)))
    assert np.abs(poses - truth).max() > 1
    np.testing.assert_allclose(_engine.moved(poses, moves_between(poses, truth)), truth, atol=1e-4)


RED, BLUE = (-22, 40), (40, -22)


def painted(grey, boxes=(), chroma=RED, seed=0):
    """Give a grey image faint patches of colour, and the insides of its boxes one Cb and Cr. The luma stays."""
    random, size = np.random.default_rng(seed), grey.shape[::-1]
    planes = [
        np.array(Image.fromarray(random.integers(116, 140, (4, 5), np.uint8)).resize(size)) for _ in chroma
    ]
    for x, y, width, height in np.array(boxes, int):
        for plane, offset in zip(planes, chroma, strict=True):
            plane[y : y + height, x : x + width] = 128 + offset
    # Levels near black and white have no room for colour.
    bands = [Image.fromarray(each) for each in (grey // 2 + 64, *planes)]
    return np.asarray(Image.merge("YCbCr", bands).convert("RGB"))


def painted_badges(count, seed, chroma):
    images, boxes = with_badges(count, seed)
    pairs = enumerate(zip(images, boxes, strict=True))
    return [painted(image, [box], chroma, seed + index) for index, (image, box) in pairs], boxes


def test_a_model_tells_objects_apart_by_colour_alone():
    red, boxes = painted_badges(60, 0, RED)
    detector = train(mien.read_dataset(red, boxes=boxes), painted_badges(60, 0, BLUE)[0], grey_share=0)
    red, boxes = painted_badges(30, 7, RED)
    assert detector.card["training"]["colour"]
    assert mien.evaluate_detector(detector, mien.read_dataset(red, boxes=boxes)).recall >= 0.9
    assert sum(len(detector.detect(each)) for each in painted_badges(30, 7, BLUE)[0]) <= 2


@pytest.mark.parametrize(("of_objects", "of_backgrounds"), [(True, False), (False, True), (True, True)])
def test_colour_is_only_read_if_objects_and_backgrounds_both_have_it(of_objects, of_backgrounds):
    images, boxes = with_badges(80)
    crops = [
        image[y : y + h, x : x + w] for image, (x, y, w, h) in zip(images, boxes.astype(int), strict=True)
    ]
    # The crops have more pixels than the backgrounds. Grey images that are saved as RGB still count as grey.
    crops, others = (
        [painted(each) if in_colour else np.dstack([each] * 3) for each in greys]
        for greys, in_colour in ((crops, of_objects), (BACKGROUNDS[:4], of_backgrounds))
    )
    data = mien.read_dataset(crops, boxes=[(0, 0, *each.shape[1::-1]) for each in crops])
    detector = train(data, others, stage_ferns=[8], false_positives=1e3)
    planes = detector.arrays["tests"].reshape(-1, 7)[:, [0, 3]]
    assert detector.card["training"]["colour"] == (planes % 18 >= 16).any() == (of_objects and of_backgrounds)


def test_any_roll_from_finds_turned_objects_with_their_angle(model):
    detector = train(any_roll_from=24, scan_ferns=32, stage_ferns=(32, 64), positives=4000, negatives=4000)
    found, upright_found = [], []
    for seed, degrees in enumerate(range(-180, 180, 15)):
        (image,), ((x, y, side, _),) = with_badges(1, 50 + seed, sides=(30, 44))
        centre = x + side / 2, y + side / 2
        moved = (60 - centre[0], 45 - centre[1])
        turned = Image.fromarray(image).rotate(degrees, Image.Resampling.BICUBIC, False, centre, moved, 128)
        box = np.array([[60 - side / 2, 45 - side / 2, side, side]])
        for each, hits in ((detector, found), (model, upright_found)):
            seen = each.detect(np.asarray(turned))
            errors = (seen.angles - degrees + 180) % 360 - 180
            hits.append(((iou(seen.boxes, box)[:, 0] > 0.6) & (np.abs(errors) < 12)).any())
    assert np.mean(found) >= 0.9 and np.mean(upright_found) <= 0.25


def test_a_model_saved_by_0_2_opens_whole_and_finds_the_same():
    saved = _engine.Container.read(SAVED_BY_0_2 / "soft.mien")
    detector = mien.Detector.load(SAVED_BY_0_2 / "soft.mien")
    assert "stage_shapes" in saved.arrays() and detector.card == read_card(saved)
    for name in ("window_width", "window_height", "scale_factor", "min_score", "mean_positive"):
        np.testing.assert_array_equal(detector.arrays[name], saved.arrays()[name])
    # Each row is a box, a score and an angle, as release 0.2.0 gave them.
    expected = json.loads((SAVED_BY_0_2 / "soft_detections.json").read_text())
    for each in (detector, mien.Detector.from_bytes(detector.to_bytes())):
        for image, rows in zip(with_badges(12, 7, sides=(20, 70))[0], expected, strict=True):
            found = each.detect(image)
            np.testing.assert_allclose(
                np.column_stack([found.boxes, found.scores, found.angles]), rows, atol=2e-3
            )


def test_a_checkpoint_saved_by_0_2_resumes_after_its_last_stage(tmp_path):
    """It holds the first two stages of the model beside it."""
    path, steps = shutil.copy(SAVED_BY_0_2 / "soft.checkpoint", tmp_path), []
    settings = {"stage_ferns": (8, 16), "move_ferns": 16, "checkpoint": path, "resume": True}
    with pytest.raises(mien.ModelError, match="other data, settings or seed"):
        train(views=2, **settings)
    resumed, old = train(callback=steps.append, **settings), mien.Detector.load(SAVED_BY_0_2 / "soft.mien")
    assert [step.number for step in steps] == [3] and resumed.card["stages"][:2] == old.card["stages"][:2]
    for own, saved in zip(
        *(SoftCascade.unpack(each.arrays).stages[:2] for each in (resumed, old)), strict=True
    ):
        for name in ("tests", "leaves", "expansion", "threshold", "score_unit"):
            np.testing.assert_array_equal(getattr(own, name), getattr(saved, name))
    report = mien.evaluate_detector(resumed, UNSEEN)
    assert report.recall >= 0.9 and report.false_positives <= 6
