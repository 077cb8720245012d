import unicodedata

import pytest

from mien.errors import DatasetError
from mien.formats.labels import read_dataset

HEADER = "image,left,top,width,height\n"


def test_all_problems_are_listed_with_their_lines(tmp_path, refusal):
    (tmp_path / "text.png").write_text("not pixels")
    rows = "gone.png,1,2,3,4\ntext.png,1,2,3,4\na.png,1,2,0,4\na.png,inf,2,3,4\na.png,x,2,3,4\n"
    lines = refusal("t.csv", HEADER + rows).splitlines()
    causes = ["no such image", "not an image", "empty", "finite", "expected a number"]
    assert lines[0].startswith("5 problems")
    for number, (line, cause) in enumerate(zip(lines[1:], causes, strict=True), 2):
        assert f"t.csv:{number}: " in line
        assert cause in line


def test_a_long_list_is_cut(refusal):
    message = refusal("t.csv", HEADER + "a.png,1,2,0,0\n" * 100)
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
