import numpy as np
import pytest

from mien.errors import DatasetError
from mien.formats.labels import read_dataset


@pytest.mark.parametrize(
    ("images", "labels", "source"),
    [(".", ".", "."), ("images", "labels", "."), ("images/val", "labels/val", "images/val")],
)
@pytest.mark.parametrize("category", ["traffic light", "1"])
def test_layouts(tmp_path, picture, images, labels, source, category):
    for stem in "abc":
        picture(f"{images}/{stem}.jpg")
    (tmp_path / labels).mkdir(parents=True, exist_ok=True)
    (tmp_path / "classes.txt").write_text("car\ntraffic light\n")
    (tmp_path / labels / "a.txt").write_text("0 0.1 0.1 0.1 0.1\n1 0.5 0.25 0.2 0.5\n")
    (tmp_path / labels / "b.txt").write_text("")
    dataset = read_dataset(tmp_path / source, category=category)
    assert [image.boxes.tolist() for image in dataset] == [[[40, 0, 20, 40]], [], []]


def test_every_problem_is_reported(tmp_path, picture):
    rows = ["0 50 40 10 10", "0 .5 .5 .1", "car .5 .5 .1 .1", "1 .5 .5 .1 .1"]
    picture("a.png").with_suffix(".txt").write_text("\n".join(rows))
    (tmp_path / "classes.txt").write_text("car")
    (tmp_path / "lost.txt").write_text("0 .5 .5 .1 .1")
    with pytest.raises(DatasetError) as caught:
        read_dataset(tmp_path)
    for cause in (
        ":1: expected fractions",
        ":2: expected a class, and",
        ":3: expected a class n",
        ":4: class 1",
    ):
        assert f"a.txt{cause}" in str(caught.value)
    assert "lost.txt: no image" in str(caught.value)


@pytest.mark.parametrize(
    ("text", "boxes"),
    [
        ("0 0.25 0.2 0.75 0.2 0.75 0.6 0.5 0.7 0.25 0.6", [[25, 16, 50, 40]]),
        ("0 .5 .5 .55 .5 .55 .6 .5 .6", [[50, 40, 5, 8]]),
        ("0 0 0 1 0 1 1 0 1", [[0, 0, 100, 80]]),
        ("0 .1 .1 .3 .1 .2 .5\n0 .5 .5 .2 .5", [[10, 8, 20, 32], [40, 20, 20, 40]]),
    ],
)
def test_a_polygon_becomes_its_box(tree, text, boxes):
    [image] = read_dataset(tree({"images/a.png": None, "labels/a.txt": text}))
    np.testing.assert_allclose(image.boxes, boxes, atol=1e-4)


@pytest.mark.parametrize(
    ("keypoints", "settings"),
    [
        (".45 .45 2 0 0 0", ""),
        (".45 .42 .56 .58", ""),
        (".45 .42 .93 .56 .58 .71", ""),
        (".5 .5", "kpt_shape: [1, 2]"),
    ],
)
def test_keypoints_are_not_taken_for_a_polygon(tree, keypoints, settings):
    root = tree({"images/a.png": None, "labels/a.txt": f"0 .5 .5 .2 .2 {keypoints}", "data.yaml": settings})
    with pytest.raises(DatasetError, match="keypoints"):
        read_dataset(root / "images")
