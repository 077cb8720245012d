import struct
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from mien.cli import app
from mien.cli.outputs import output_paths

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


@pytest.mark.parametrize("output", ["labels.csv", "sub/../labels.csv", "new/../labels.csv"])
def test_convert_keeps_its_input(output):
    with pytest.raises(ValueError, match="is the input"):
        run("convert", "labels.csv", output)
    assert Path("labels.csv").read_text() == LABELS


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


def test_outputs_differ_from_each_other_and_from_the_inputs():
    inputs = [Path(name) for name in ("x/a.png", "x/a.jpg", "y/A.jpg", "x/a-2.png", "out/B.JPG", "x/b.png")]
    outputs = output_paths(inputs, Path("out"))
    assert outputs[0] == Path("out/a.jpg")
    assert len({str(path).lower() for path in inputs + outputs}) == 2 * len(inputs)
