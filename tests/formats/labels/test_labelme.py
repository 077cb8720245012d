import json

import pytest

from mien.formats.labels import read_dataset

pytestmark = pytest.mark.filterwarnings("error")


def labelme(*shapes, **keys):
    listed = [
        dict(zip(("shape_type", "label", "points", "group_id"), shape, strict=False)) for shape in shapes
    ]
    return json.dumps({"shapes": listed, "imagePath": "a.png", "imageWidth": 100, "imageHeight": 80} | keys)


LEFT, RIGHT = ("rectangle", "face", [[0, 0], [40, 40]]), ("rectangle", "face", [[50, 0], [90, 40]])


@pytest.mark.parametrize(
    "shapes",
    [
        [("rectangle", "face", [[30, 40], [10, 20]])],
        [("rectangle", "face", [[10, 20], [30, 20], [30, 40], [10, 40]])],
        [(None, "face", [[20, 20], [30, 40], [10, 35]])],
        [("circle", "face", [[20, 30], [26, 38]])],
        [
            ("polygon", "face", [[10, 20], [12, 20], [11, 22]], 1),
            ("polygon", "face", [[28, 38], [30, 40], [29, 40]], 1),
        ],
    ],
)
def test_an_outline_becomes_its_box(read, shapes):
    assert read("t.json", labelme(*shapes))[0].boxes.tolist() == [[10, 20, 20, 20]]


def test_points_go_to_their_group_or_else_to_the_box_around_them(read):
    text = labelme(("point", "nose", [[60, 5]], 1), (*LEFT, 1), (*RIGHT, 2), ("point", "Nose", [[70, 9]]))
    dataset = read("t.json", text)
    assert dataset.point_names == ("nose",)
    assert dataset[0].points.tolist() == [[[60, 5]], [[70, 9]]]


def test_points_alone_make_an_object_for_each_group(read):
    [image] = read(
        "t.json",
        labelme(
            *(("point", name, [[x, 5]], x // 10) for name, x in zip("abba", (1, 2, 11, 12), strict=True))
        ),
    )
    assert (image.boxes, image.points[..., 0].tolist()) == (None, [[1, 2], [12, 11]])


def test_categories_and_ignored_regions(read, refusal):
    text = labelme(
        LEFT,
        ("rectangle", "car", RIGHT[2]),
        ("point", "lamp", [[60, 5]]),
        ("rectangle", "__ignore__", [[1, 2], [4, 6]]),
    )
    assert "several categories ('car', 'face')" in refusal("t.json", text)
    dataset = read("t.json", text, category="face")
    assert (dataset.object_count, dataset.point_names, dataset[0].ignored.tolist()) == (1, (), [[1, 2, 3, 4]])


def test_a_line_is_left_out_with_a_note(read):
    with pytest.warns(UserWarning, match=r"'line' at .*shapes\[1\]"):
        assert read("t.json", labelme(LEFT, ("line", "scale", [[1, 2], [3, 4]]))).object_count == 1


def test_a_folder_whose_image_paths_are_stale(tree):
    stale = labelme(LEFT, imagePath="..\\old\\x.png")
    root = tree(
        {"1.png": None, "1.json": stale, "2.png": None, "2.json": stale, "all.json": '{"images": []}'}
    )
    assert [each.image.name for each in read_dataset(root)] == ["1.png", "2.png"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (labelme(LEFT, RIGHT, ("point", "nose", [[45, 5]])), "shapes[2]: it is not clear whose"),
        (labelme(("point", "a", [[5, 5]]), ("point", "a", [[6, 6]])), "more than once"),
        (labelme(("circle", "a", [[5, 5]])), "a circle cannot have"),
        (labelme(("polygon", "a", [])), "a polygon cannot have"),
        (labelme(LEFT, imageWidth=50), "resized"),
        (labelme(LEFT, imagePath="gone.png"), "no such image"),
    ],
    ids=range(6),
)
def test_refusals(refusal, text, cause):
    assert cause in refusal("t.json", text)
