"""COCO's own tools load and score what we write, and agree with our scores."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mien.errors import DatasetError
from mien.evaluation.matching import match_detections
from mien.formats.dataset import Dataset, LabelledImage
from mien.formats.labels import CocoResults, read_dataset, write_dataset

POINTS = np.float32([[[10, 12], [30, 14], [20, 35]], [[60, 12], [np.nan, np.nan], [70, 35]]])
BOXES = np.float32([[5, 5, 30, 35], [55, 5, 30, 35]])
CROWD = np.float32([[0, 50, 100, 30]])


def coco_precisions(truth, found, kind="bbox"):
    """Return COCOeval's precision at each of its recalls, for the last category and an overlap of 0.5."""
    scorer = COCOeval(truth, found, kind)
    scorer.params.kpt_oks_sigmas = np.full(POINTS.shape[1], 0.05)
    scorer.evaluate()
    scorer.accumulate()
    return scorer.params.recThrs, scorer.eval["precision"][0, :, -1, 0, -1]


def detections(image, boxes, scores):
    shape = len(boxes), 0
    return LabelledImage(
        image, np.float32(boxes), np.empty((*shape, 2)), np.empty(shape), scores=np.float32(scores)
    )


@pytest.mark.parametrize("kind", ["bbox", "keypoints"])
@pytest.mark.parametrize("boxes", [BOXES, None], ids=["boxes", "points alone"])
def test_perfect_results_score_one(tmp_path, picture, kind, boxes):
    weights = np.isfinite(POINTS[..., 0]).astype("f")
    labelled = LabelledImage(
        picture("a.png"), boxes, POINTS, weights, CROWD, np.float32([2, 1]), crowds=CROWD
    )
    write_dataset(Dataset((labelled,), tuple("abc")), tmp_path / "truth.json")
    CocoResults(tmp_path / "truth.json").write([labelled], tmp_path / "results.json")
    truth = COCO(tmp_path / "truth.json")
    found = truth.loadRes(str(tmp_path / "results.json"))
    assert coco_precisions(truth, found, kind)[1] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(12))
def test_average_precision_agrees_with_cocoeval(tmp_path, picture, seed):
    rng = np.random.default_rng(seed)
    images, annotations, found = [], [], []
    for image_id in rng.choice(1000, 8, replace=False).tolist():
        path = picture(f"{image_id}.png")
        images.append({"id": image_id, "file_name": path.name})
        objects = rng.uniform((0, 0, 8, 8), (70, 50, 30, 30), (rng.integers(8), 4)).round(1)
        crowds = rng.uniform((0, 0, 30, 30), 60, (rng.integers(3), 4)).round(1)
        for index, box in enumerate([*objects.tolist(), *crowds.tolist()]):
            entry = {"bbox": box, "area": box[2] * box[3], "iscrowd": int(index >= len(objects))}
            annotations.append({"id": len(annotations) + 1, "image_id": image_id, "category_id": 3, **entry})
        near = np.repeat(objects, 2, axis=0) + rng.normal(0, 2, (2 * len(objects), 4))
        boxes = np.vstack([near, rng.uniform((0, 0, 5, 5), (80, 60, 25, 25), (8, 4))])
        found.append(detections(path, boxes, rng.random(len(boxes))))
    categories = [{"id": 0, "name": "parent"}, {"id": 3, "name": "face"}]
    path = tmp_path / "truth.json"
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    CocoResults(path).write(found[::-1], tmp_path / "results.json")
    truth = COCO(path)
    recalls, expected = coco_precisions(truth, truth.loadRes(str(tmp_path / "results.json")))

    curve = match_detections([(each.boxes, each.scores) for each in found], read_dataset(path)).curve
    ours = [curve.precisions[1:][curve.recalls[1:] >= recall].max(initial=0) for recall in recalls]
    np.testing.assert_allclose(ours, expected)
    # COCO samples the same curve at 101 recalls, where we take its whole area.
    assert curve.average_precision == pytest.approx(expected.mean(), abs=0.01)
    assert 0.1 < curve.average_precision < 0.9


def test_results_find_their_ids_wherever_the_images_are(tmp_path):
    names = {5: "a.png", 6: "day\\b.png", 7: "night/b.png"}
    images = [{"id": key, "file_name": name} for key, name in names.items()]
    categories = [{"id": 1, "name": "car"}, {"id": 2, "name": "face"}]
    (path := tmp_path / "truth.json").write_text(json.dumps({"images": images, "categories": categories}))
    with pytest.raises(DatasetError, match="several categories"):
        CocoResults(path)
    results = CocoResults(path, category="face")
    assert [results.image_id(tmp_path / "val" / name) for name in ("a.png", "day/b.png", "night/b.png")] == [
        5,
        6,
        7,
    ]
    for name, cause in (
        ("c.png", "has no images"),
        ("b.png", "has 2 images"),
        ("train/a.png", "was taken to be"),
    ):
        with pytest.raises(DatasetError, match=cause):
            results.image_id(tmp_path / name)
    assert not results.write(
        [detections(tmp_path / "val/a.png", [[1, 2, 3, 4]], [0.5])], tmp_path / "out.json"
    )
    expected = {"image_id": 5, "category_id": 2, "bbox": [1, 2, 3, 4], "score": 0.5}
    assert json.loads((tmp_path / "out.json").read_text()) == [expected]
    assert "empty list" in results.write([], tmp_path / "out.json")[0]
