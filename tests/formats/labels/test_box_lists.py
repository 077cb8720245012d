import numpy as np
import pytest

import resources
from mien.formats.labels import read_dataset

WIDER = """a.png
3
1 2 30 40 0 0 0 0 0 0
5 6 7 8 2 0 0 1 0 0
9 9 0 0 2 0 0 0 0 0
b.png
0
0 0 0 0 0 0 0 0 0 0
"""


@pytest.mark.parametrize("suffix", ["dat", "txt", "INFO", "lst"])
def test_info_with_comments_spaces_and_broken_lines(read, picture, suffix):
    picture("sub/my 1.png")
    text = '# cars\r\na.png 2 1 2 3 4\r\n 5 6 7 8\r\n\r\nsub\\my 1.png\t1\t0 0 9 9\r\n"b.png" 0'
    boxes = [image.boxes.tolist() for image in read(f"info.{suffix}", text)]
    assert boxes == [[[1, 2, 3, 4], [5, 6, 7, 8]], [[0, 0, 9, 9]], []]


def test_every_bad_line_is_reported(refusal):
    message = refusal(
        "i.dat", "a.png 999999999 1 2 3 4\nb.png 1 1 2 x 4\nc.png 1 1 2 3 4\na.png 1 1 2 -1 4\nb.png"
    )
    for cause in (
        ":1: a count of 999999999",
        ":2: expected a number",
        ":3: no such",
        ":4: the box is",
        ":5: exp",
    ):
        assert cause in message


def test_wider_as_it_is_published(tmp_path, picture):
    picture("WIDER_val/images/a.png")
    picture("WIDER_val/images/b.png")
    (tmp_path / "split").mkdir()
    (tmp_path / "split/gt.txt").write_text(WIDER)
    with pytest.warns(UserWarning, match=r"dropped 1 empty box.*gt\.txt:5"):
        first, second = read_dataset(tmp_path / "split/gt.txt")
    assert (first.boxes.tolist(), first.ignored.tolist()) == ([[1, 2, 30, 40]], [[5, 6, 7, 8]])
    assert len(second.boxes) == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (WIDER.replace("3\n", "4\n", 1), ":1: the count is 4, but 3"),
        (WIDER.replace("40 0 0 0 0", "40"), ":3: expected 10 numbers"),
        ("a.png\n1\n30 20 90 50 50 1\n", ":3: expected an ellipse"),
        ("a.png\nb.png\n", "--backgrounds"),
        ("0 0.5 0.5 0.1 0.1\n", "YOLO"),
    ],
)
def test_refusals(refusal, text, cause):
    assert cause in refusal("list.txt", text)


def test_ellipses_become_their_bounding_boxes(read, picture):
    picture("img_1.jpg")
    [image] = read("fold.txt", "img_1\n2\n30 20 0 50 40  1\n30 20 1.5707963 50 40  1\n")
    np.testing.assert_allclose(image.boxes, [[20, 20, 60, 40], [30, 10, 40, 60]], atol=1e-4)


def test_real_lists():
    fold = read_dataset(resources.data("detection/fddb/FDDB-fold-01-ellipseList.txt"))
    expected = {image.image: image.boxes for image in read_dataset(resources.data("detection/fddb.json"))}
    assert (len(fold), fold.object_count) == (290, 515)
    for image in fold:
        np.testing.assert_allclose(image.boxes, expected[image.image], atol=0.06)
    assert read_dataset(resources.data("cars/info.dat")).object_count == 550
