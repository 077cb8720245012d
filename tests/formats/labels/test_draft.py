import json
import unicodedata

import pytest

from mien.errors import DatasetError
from mien.formats.labels import read_dataset

HEADER = "image,left,top,width,height\n"


def test_all_problems_are_listed_with_their_lines(tmp_path, refusal):
    (tmp_path / "text.png").write_text("not pixels")
    rows = "gone.png,1,2,3,4\ntext.png,1,2,3,4\na.png,1,2,-1,4\na.png,inf,2,3,4\na.png,x,2,3,4\n"
    lines = refusal("t.csv", HEADER + rows).splitlines()
    causes = ["no such image", "not an image", "inside out", "finite", "expected a number"]
    assert lines[0].startswith("5 problems")
    for number, (line, cause) in enumerate(zip(lines[1:], causes, strict=True), 2):
        assert f"t.csv:{number}: " in line
        assert cause in line


def test_a_long_list_is_cut(refusal):
    message = refusal("t.csv", HEADER + "a.png,1,2,-1,-1\n" * 100)
    assert message.endswith("and 70 more")
    assert len(message.splitlines()) == 32


def test_labels_may_lie_outside_the_image(read):
    [image] = read("t.csv", "image,x,y,w,h,x0,y0\na.png,-5,-6,300,400,-1,-1\n")
    assert (image.boxes.tolist(), image.points.tolist()) == ([[-5, -6, 300, 400]], [[[-1, -1]]])
    assert image.origin.endswith("t.csv:2")


@pytest.mark.parametrize("text", [HEADER, HEADER + "a.png,,,,\n", "image,x0,y0\na.png,NA,NA\n"])
def test_no_usable_sample(refusal, text):
    assert "no usable sample" in refusal("t.csv", text)


def test_boxes_are_on_all_objects_or_none(refusal):
    text = "image,x,y,w,h,x0,y0\na.png,1,2,3,4,5,6\nb.png,,,,,5,6\n"
    assert "t.csv:3: the object has no box" in refusal("t.csv", text)


@pytest.mark.parametrize(
    "name", ["sub\\é.png", "./sub/é.png", unicodedata.normalize("NFD", "sub/é.png"), "Q:\\lab\\a.png"]
)
def test_image_names_from_other_systems(read, picture, name):
    path = picture("sub/é.png")
    assert read("t.csv", f"{HEADER}{name},1,2,3,4\n")[0].image == (
        path.parent.with_name("a.png") if "Q" in name else path
    )


def test_two_foreign_paths_do_not_become_one_image(refusal):
    assert "ambiguous" in refusal("t.csv", HEADER + "Q:\\1\\a.png,1,2,3,4\nQ:\\2\\a.png,1,2,3,4\n")


def test_image_folder(tmp_path, read, picture):
    path = picture("elsewhere/c.png")
    assert read("t.csv", HEADER + "c.png,1,2,3,4\n", image_folder=tmp_path / "elsewhere")[0].image == path


def test_missing_points_cannot_outgrow_the_file(refusal):
    rows = "".join(f"a.png,{index},p{index // 2},1,2\n" for index in range(5000))
    assert "share almost none" in refusal("t.csv", "image,object,point,x,y\n" + rows)


def test_sources_that_are_no_label_file(tmp_path, refusal):
    with pytest.raises(FileNotFoundError):
        read_dataset(tmp_path / "gone.json")
    (tmp_path / "empty").mkdir()
    with pytest.raises(DatasetError, match="no images and no labels"):
        read_dataset(tmp_path / "empty")
    assert ".json" in refusal("t.doc", "")
    assert "save the file as UTF-8" in refusal("t.csv", HEADER.encode("utf-16"))


def labels_with_boxes(suffix, *boxes):
    """Return a label file for a.png with each box on a line of its own."""
    if suffix == "json":
        annotations = [{"image_id": 1, "bbox": box} for box in boxes]
        return json.dumps({"images": [{"id": 1, "file_name": "a.png"}], "annotations": annotations})
    start, line, end = {
        "csv": (HEADER, "a.png,{},{},{},{}\n", ""),
        "dat": ("\n", "a.png 1 {} {} {} {}\n", ""),
        "xml": (
            "<dataset><images><image file='a.png'>\n",
            "<box left='{}' top='{}' width='{}' height='{}'/>\n",
            "</image></images></dataset>",
        ),
    }[suffix]
    return start + "".join(line.format(*box) for box in boxes) + end


PLACES = {"csv": "t.csv:3", "dat": "t.dat:3", "xml": "t.xml:3", "json": "t.json: annotations[1]"}


@pytest.mark.parametrize("suffix", PLACES)
@pytest.mark.parametrize("box", [[20, 30, 1, 0], [20, 30, 0, 5], [0, 0, 0, 0]])
def test_an_empty_box_is_dropped_with_a_note(read, suffix, box):
    with pytest.warns(UserWarning, match="dropped 1 empty box") as caught:
        [image] = read(f"t.{suffix}", labels_with_boxes(suffix, [1, 2, 3, 4], box))
    assert image.boxes.tolist() == [[1, 2, 3, 4]]
    assert str(caught[0].message).endswith(PLACES[suffix])


@pytest.mark.parametrize("suffix", PLACES)
@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ([100, 10, 48, 48], "covers no pixel"),
        ([10, 300, 48, 48], "covers no pixel"),
        ([-48, 10, 48, 48], "covers no pixel"),
        ([0.5, 0.4, 0.3, 0.4], "look like fractions"),
    ],
)
def test_a_box_that_cannot_be_in_pixels_of_its_image_is_named(refusal, suffix, box, cause):
    message = refusal(f"t.{suffix}", labels_with_boxes(suffix, [99, 79, 3, 4], box))
    assert f"{PLACES[suffix]}: the box" in message
    assert cause in message


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", "image,x0,y0,x1,y1\na.png,.1,.2,.9,1", "look like fractions"),
        ("t.tps", "LM=2\n.1 .2\n.9 .8\nIMAGE=a.png", "look like fractions"),
        ("a.pts", ".1 .2\n.9 .8", "look like fractions"),
        ("t.csv", "image,x0,y0,x1,y1\na.png,300,20,400,30", "points lie off"),
        ("t.tps", "LM=2\n10 200\n20 300\nIMAGE=a.png", "points lie off"),
    ],
)
def test_points_that_cannot_be_in_pixels_of_their_image(refusal, name, text, cause):
    assert cause in refusal(name, text)


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        (["NOSE", "nose"], "nose"),
        (["Nose", "Nose", "nose"], "Nose"),
        (["left eye", "Left-Eye", "left_eye", "left_eye"], "left_eye"),
        (["1", "01"], "01"),
        (["nose.", "nose", "nose"], "nose"),
        (["ge\N{COMBINING ACUTE ACCENT}n", "gén"], "gén"),
        (["p01", "p1", "p1"], "p1"),
    ],
)
def test_spellings_of_one_point_are_one_point(read, spellings, name):
    rows = "".join(f"a.png,{n},{each},5,6\na.png,{n},z,7,8\n" for n, each in enumerate(spellings))
    table = read("t.csv", "image,object,point,x,y\n" + rows)
    box = "<box left='1' top='2' width='9' height='9'><part name='z' x='7' y='8'/><part name='{}' x='5' y='6'/></box>"
    boxes = "".join(map(box.format, spellings))
    xml = read("t.xml", f"<dataset><images><image file='a.png'>{boxes}</image></images></dataset>")
    for dataset in (table, xml):
        assert dataset.point_names == (name, "z")
        assert dataset[0].points.tolist() == [[[5, 6], [7, 8]]] * len(spellings)


def test_a_point_that_may_be_misspelled_is_named(read):
    with pytest.warns(UserWarning, match="either the point 'noes' or 'nose'"):
        read("t.csv", "image,point,x,y\na.png,nose,1,2\na.png,chin,3,4\nb.png,noes,1,2\nb.png,chin,5,6\n")


def test_alike_names_on_one_object_are_two_points(read):
    dataset = read("t.csv", "image,point,x,y\na.png,A,1,2\na.png,a,3,4\nb.png,a,5,6\n")
    assert dataset.point_names == ("A", "a")
    assert dataset[1].weights.tolist() == [[0, 1]]


@pytest.mark.parametrize("name", ["a", "A.PNG"])
def test_a_name_may_lack_its_suffix_or_be_in_another_case(tmp_path, read, refusal, picture, name):
    assert read("t.csv", f"{HEADER}{name},1,2,3,4\n")[0].image == tmp_path / "a.png"
    picture("a.jpg")
    assert "a.jpg, a.png" in refusal("t.csv", f"{HEADER}a,1,2,3,4\n")
