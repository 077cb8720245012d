import struct
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from mien.cli import app

LABELS = "image,x,y,w,h,ignore,tip_x,tip_y\na.jpg,5,5,30,30,0,20,20\nsub/a.jpg,5,5,9,9,1,,\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sub").mkdir()
    for name in ("a.jpg", "sub/a.jpg"):
        Image.new("L", (50, 40)).save(name)
    Path("labels.csv").write_text(LABELS)


def run(*arguments):
    return CliRunner().invoke(app, ["data", *arguments], catch_exceptions=False).output


def test_convert_says_what_is_lost():
    output = run("convert", "labels.csv", "out/labels.tps")
    assert "note: .tps cannot hold boxes" in output
    assert "1 object(s) in 2 image(s)" in output
    assert "IMAGE=../a.jpg" in Path("out/labels.tps").read_text()


def test_convert_refuses_an_unknown_suffix_before_reading():
    with pytest.raises(ValueError, match=r"out\.doc"):
        run("convert", "gone.csv", "out.doc")


def test_inspect_counts():
    words = " ".join(run("inspect", "labels.csv").split())
    for expected in ("images 2 (1 without objects)", "objects 1", "ignored regions 1", "points 1 (tip)"):
        assert expected in words


def test_drawing_beside_the_images_leaves_them_alone():
    original = Path("a.jpg").read_bytes()
    run("inspect", "labels.csv", "--draw", ".")
    assert Path("a.jpg").read_bytes() == original
    with Image.open("a-2.jpg") as first, Image.open("a-3.jpg") as second:
        assert sum(first.getpixel((20, 20))) > 200 > sum(second.getpixel((20, 20)))


def test_vec_samples_are_drawn():
    Path("a.vec").write_bytes(struct.pack("<iii", 2, 6, 0) + bytes(2 * 13))
    run("inspect", "a.vec", "--window", "3x2", "--draw", "out")
    with Image.open("out/sample-1.jpg") as picture:
        assert picture.size == (3, 2)


def test_drawings_differ_in_name_even_where_case_is_ignored():
    names = ["a.jpg", "sub/a.jpg", "sub/A.png", "a-2.png"]
    for name in names[2:]:
        Image.new("L", (50, 40)).save(name)
    Path("labels.csv").write_text("image,x,y,w,h\n" + "".join(f"{name},5,5,9,9\n" for name in names))
    for _ in range(2):
        run("inspect", "labels.csv", "--draw", "out")
        assert {path.name for path in Path("out").iterdir()} == {"a.jpg", "a-2.jpg", "A-3.jpg", "a-2-2.jpg"}


def test_drawings_replace_other_pictures_only_if_told_and_inputs_never():
    original = Path("a.jpg").read_bytes()
    Path("out").mkdir()
    Path("out/a.jpg").write_text("mine")
    run("inspect", "labels.csv", "--draw", "out")
    assert Path("out/a.jpg").read_text() == "mine"
    for folder in ("out", ".", "sub"):
        run("inspect", "labels.csv", "--draw", folder, "--overwrite")
    assert Path("a.jpg").read_bytes() == Path("sub/a.jpg").read_bytes() == original
    with Image.open("out/a.jpg") as picture:
        assert picture.size == (50, 40)


def test_an_image_that_cannot_be_drawn_is_named_and_the_rest_are_drawn():
    Image.new("L", (66000, 40)).save("a.jpg", "PNG")
    result = CliRunner().invoke(app, ["data", "inspect", "labels.csv", "--draw", "out"])
    assert (result.exit_code, len(list(Path("out").iterdir()))) == (1, 1)
    assert "a.jpg: its picture was not saved: a JPEG file has at most 65,500" in result.stderr


def test_convert_leaves_out_only_the_name_that_the_format_cannot_hold():
    Path("sub/a.jpg").rename("two\nlines.jpg")
    Path("labels.csv").write_text('image,a_x,a_y\n"two\nlines.jpg",1,1\na.jpg,2,2\n')
    result = CliRunner().invoke(app, ["data", "convert", "labels.csv", "out.tps"])
    assert result.exit_code == 1
    assert "two\\nlines.jpg" in result.stderr
    assert [line for line in Path("out.tps").read_text().splitlines() if "IMAGE" in line] == ["IMAGE=a.jpg"]
