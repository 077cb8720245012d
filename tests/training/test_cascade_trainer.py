from dataclasses import replace

import cv2
import numpy as np
import pytest

import mien
from drawn import backgrounds, badge_data, with_badges
from mien import _engine
from mien.compat.cv2 import CascadeClassifier

SMALL = {
    "preset": "classic",
    "window": (14, 14),
    "positives": 300,
    "negatives": 400,
    "stages": 6,
    "mining_effort": 3,
    "max_features": 30,
}
DATA, BACKGROUNDS = badge_data(60), backgrounds(20)


def train(data=DATA, others=BACKGROUNDS, **settings):
    return mien.train_detector(data, others, **{**SMALL, **settings})


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"features": "tilted"},
        {"features": "lbp"},
        {"preset": "paper", "stage_features": [2, 5, 8]},
        {"others": None},
    ],
    ids=str,
)
def test_it_finds_unseen_objects_of_other_sizes_too(settings):
    assert (
        mien.evaluate_detector(train(**settings), badge_data(30, seed=7, sides=(20, 70))).recall_at(3) >= 0.9
    )


def test_stages_meet_their_rates_or_their_fixed_counts():
    model = train(stage_features=[1, 7], detection_rate=0.98, false_positive_rate=0.3, stages=4)
    assert model.arrays["stage_sizes"][:2].tolist() == [1, 7]
    assert all(stage["detection_rate"] >= 0.98 for stage in model.card["stages"])
    assert all(stage["false_positive_rate"] <= 0.3 for stage in model.card["stages"][2:])


def test_a_lone_classifier_keeps_half_the_sum_of_its_alphas():
    arrays = train(preset="paper", stages=1, stage_features=[12], detection_rate=0).arrays
    assert arrays["stage_sizes"].tolist() == [12]
    assert arrays["stage_thresholds"][0] == pytest.approx(arrays["leaves"].sum() / 2, rel=1e-5)


def test_training_and_scanning_agree_on_every_positive():
    crops = [
        _engine.resize(image[y : y + h, x : x + w], 14, 14)
        for image, (x, y, w, h) in zip(with_badges(200)[0], with_badges(200)[1].astype(int), strict=True)
    ]
    model = train(
        mien.read_dataset(crops, boxes=[(0, 0, 14, 14)] * 200), preset="opencv", stages=2, detection_rate=0.9
    )
    assert model.classify(crops).accepted.mean() == pytest.approx(
        np.prod([stage["detection_rate"] for stage in model.card["stages"]])
    )


@pytest.mark.parametrize(
    "settings", [{"features": "tilted"}, {"features": "lbp"}, {"boosting": "discrete"}], ids=str
)
def test_opencv_loads_an_export_and_finds_the_same_boxes(settings, tmp_path, opencv_in_order):
    model = train(export="opencv", stages=3, **settings)
    model.save(path := tmp_path / "model.xml")
    again = mien.Detector.load(path).arrays
    assert all(
        np.array_equal(again[name], model.arrays[name]) for name in again.keys() - {"card", "imported_from"}
    )
    for image in with_badges(4, seed=3)[0]:
        for neighbours in (0, 2):
            theirs = cv2.CascadeClassifier(str(path)).detectMultiScale(image, minNeighbors=neighbours)
            assert len(theirs)
            np.testing.assert_array_equal(
                CascadeClassifier(path).detectMultiScale(image, minNeighbors=neighbours), theirs
            )


def test_what_xml_cannot_hold_is_refused(tmp_path):
    with pytest.raises(ValueError, match="cannot hold dense=True"):
        mien.train_detector("never read.json", export="opencv", dense=True)
    with pytest.raises(ValueError, match=r"model\.xml.*export"):
        train(stages=1).save(tmp_path / "model.xml")


def test_the_seed_alone_decides_the_model(on_each_target):
    models = [
        *on_each_target(lambda: train(stages=3, threads=1).to_bytes()),
        train(stages=3, threads=3).to_bytes(),
    ]
    assert len(set(models)) == 1
    assert train(stages=3, seed=1).to_bytes() != models[0]


@pytest.mark.parametrize("features", ["haar", "lbp"])
def test_a_resumed_run_gives_the_same_model(features, tmp_path):
    settings, steps = {"stages": 3, "features": features}, []

    def stop(step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(checkpoint=tmp_path / "run", callback=stop, **settings)
    resumed = train(checkpoint=tmp_path / "run", resume=True, callback=steps.append, **settings)
    assert [step.number for step in steps] == [2, 3]
    assert resumed.to_bytes() == train(**settings).to_bytes()


@pytest.mark.parametrize("resume", [False, True])
def test_two_runs_cannot_share_a_checkpoint(resume, tmp_path):
    refusals = []

    def start_another(step):
        with pytest.raises(OSError, match="run: another run is writing it") as caught:
            train(stages=1, checkpoint=tmp_path / "run", resume=resume)
        refusals.append(caught.value)

    model = train(stages=1, checkpoint=tmp_path / "run", callback=start_another)
    assert len(refusals) == 1
    assert train(stages=1, checkpoint=tmp_path / "run", resume=True).to_bytes() == model.to_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_a_model_is_not_taken_for_a_checkpoint(tmp_path):
    mien.Detector.load().save(path := tmp_path / "model.mien")
    with pytest.raises(mien.ModelError, match=r"model\.mien: not a checkpoint"):
        train(checkpoint=path, resume=True)
    assert path.read_bytes() == mien.Detector.load().to_bytes()


def test_it_stops_with_a_usable_model_and_says_why():
    starved = train(stages=50, target=0, mining_effort=0.2)
    assert "negatives ran out" in starved.card["stopped"]
    assert len(starved.detect(DATA[0].image))
    assert "meet the target" in train(target=0.05).card["stopped"]


def test_mined_windows_are_false_positives_clear_of_objects_and_ignored_regions():
    model, image = train(stages=1), with_badges(1, seed=2)[0][0]
    objects, ignored = np.array([[10.0, 10, 30, 30]]), np.array([[70.0, 0, 20, 50]])
    crops, count, _ = _engine.mine(model._cascade, image, objects, ignored, 0.4, 1.2, 10**6, 0)
    crops = crops.reshape(-1, 14, 14)
    boxes = model.detect(image, scale_factor=1.2, group=False).boxes
    allowed = (mien.evaluation.matching.iou(boxes, objects) <= 0.4) & (
        mien.evaluation.matching.iou(boxes, ignored) == 0
    )
    assert 0 < len(crops) == count == pytest.approx(allowed.sum(), rel=0.02)
    assert allowed.mean() < 0.9
    assert model.classify(crops).accepted.all()


def test_ignored_regions_survive_zooms_flips_and_mosaics():
    for size in (30, 80):
        scenes = [
            mien.read_dataset([image[:size, :size]], boxes=[(2, 2, 20, 20)])[0] for image in BACKGROUNDS
        ]
        hidden = [replace(each, ignored=np.array([[0, 0, size, size]], np.float32)) for each in scenes]
        with pytest.raises(mien.DatasetError, match="negatives ran out: 0 of"):
            train(others=hidden, mine_labelled=False, mining_effort=0.1)


def test_the_window_takes_the_shape_of_the_boxes():
    images, boxes = with_badges(20, sides=(36, 40))
    assert train(mien.read_dataset(images, boxes=boxes * (1, 1, 1, 0.4)), window=None, stages=1).window in {
        (37, 15),
        (38, 15),
    }


def test_problems_in_both_inputs_are_reported_together(tmp_path):
    (tmp_path / "info.dat").write_text("gone.png 1 0 0 9 9\n")
    (tmp_path / "bg.txt").write_text("lost.png\n")
    with pytest.raises(mien.DatasetError, match=r"(?s)info\.dat:1.*gone\.png.*bg\.txt:1.*lost\.png"):
        train(tmp_path / "info.dat", tmp_path / "bg.txt")
    with pytest.raises(mien.DatasetError, match="nowhere to find negatives"):
        train(others=None, mine_labelled=False)
