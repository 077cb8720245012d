import json

import numpy as np
import pytest
from PIL import Image

import resources
from mien.formats.labels import read_dataset

CATEGORIES = [{"id": 1, "name": "face", "keypoints": ["nose", "chin"]}, {"id": 2, "name": "car"}]


def coco(*annotations, **image):
    entries = [
        {"id": number, "image_id": 7, "category_id": 1, "bbox": [1, 2, 3, 4], **entry}
        for number, entry in enumerate(annotations, 1)
    ]
    images = [{"id": 7, "file_name": "a.png", **image}]
    return json.dumps({"images": images, "annotations": entries, "categories": CATEGORIES})


def test_visibility_weights_and_crowds(read):
    face = {"keypoints": [5.5, 6, 1, 0, 0, 0], "keypoint_weights": [0.5, 1]}
    dataset = read("t.json", coco(face, {}, {"iscrowd": 1}))
    [image] = dataset
    assert dataset.point_names == ("nose", "chin")
    assert image.points[0, 0].tolist() == [5.5, 6]
    assert image.weights.tolist() == [[0.5, 0], [0, 0]]
    assert np.isnan(image.points[image.weights == 0]).all()
    assert image.ignored.tolist() == image.crowds.tolist() == [[1, 2, 3, 4]]


def test_an_ignored_object_is_no_crowd(read):
    [image] = read("t.json", coco({}, {"iscrowd": 0, "ignore": 1, "bbox": [5, 6, 7, 8]}))
    assert (len(image.boxes), image.ignored.tolist(), len(image.crowds)) == (1, [[5, 6, 7, 8]], 0)


def test_ids_may_be_spelled_in_any_way(read):
    assert read("t.json", coco({"image_id": "7"}, {"image_id": 7.0, "category_id": 1.0})).object_count == 2


def test_categories_are_not_mixed(read, refusal):
    text = coco({}, {"category_id": 2, "bbox": [5, 6, 7, 8]})
    assert "several categories ('car', 'face')" in refusal("t.json", text)
    assert "no category 'cat'" in refusal("t.json", text, category="cat")
    assert read("t.json", text, category="*").object_count == 2
    cars = read("t.json", text, category="car")
    assert (cars[0].boxes.tolist(), cars.point_names) == ([[5, 6, 7, 8]], ())


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"image_id": 8}, "no image has the id 8"),
        ({"bbox": [1, 2, 3]}, "expected a box"),
        ({"bbox": {"x": 1}}, "expected numbers"),
        ({"keypoints": [1, 2, 2]}, "expected 2 points, got 1"),
        ({"keypoints": [1, 2]}, "x, y and visibility"),
        ({"keypoints": [1, 2, 2, 3, 4, 2], "keypoint_weights": [2, 1]}, "0-1"),
        ({"score": "high"}, "score"),
        ({"tps": 3}, '"tps"'),
    ],
)
def test_bad_annotations(refusal, entry, cause):
    message = refusal("t.json", coco({}, entry))
    assert "t.json: annotation 2: " in message
    assert cause in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "is not COCO"),
        ("{", "is not valid JSON"),
        ("[" * 100_000, "is not valid JSON"),
        ('{"images": 3}', '"images" must be a list'),
        ('{"images": [3]}', "images[0]: expected an object"),
    ],
    ids=len,
)
def test_other_json(refusal, text, cause):
    assert f"t.json: {cause}" in refusal("t.json", text)


def test_declared_size_must_be_the_displayed_one(tmp_path, read, refusal):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (100, 80)).save(tmp_path / "turned.jpg", exif=exif)
    assert "EXIF" in refusal("t.json", coco({}, file_name="turned.jpg", width=100, height=80))
    assert "resized" in refusal("t.json", coco({}, width=50, height=40))
    assert len(read("t.json", coco({}, file_name="turned.jpg", width=80, height=100))) == 1


def test_real_faces():
    dataset = read_dataset(resources.data("landmarks/test_68.json"))
    assert (len(dataset), dataset.object_count, len(dataset.point_names)) == (330, 330, 68)


def test_a_category_name_is_spelled_once_however_many_annotations_it_has(read, monkeypatch):
    spellings = []

    class Name:
        def __str__(self):
            spellings.append("face")
            return "face"

    document = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "name": Name()}],
        "annotations": [{"image_id": 1, "bbox": [1, 2, 3, 4]}] * 3,
    }
    monkeypatch.setattr("mien.formats.labels.recognise.parse_json", lambda _: document)
    assert read("labels.json", "").object_count == 3
    assert spellings == ["face"]
