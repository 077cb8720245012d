"""Every command follows the same rules about the files that it may replace."""

import shutil
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

import mien
from mien._base.files import locked
from mien.cli import app
from mien.finding.finder import Finder
from synthetic import random_cascade_xml, written

VOC = """<annotation><filename>a.png</filename><object><name>a</name>
<bndbox><xmin>5</xmin><ymin>5</ymin><xmax>30</xmax><ymax>30</ymax></bndbox></object></annotation>"""
# Each command, with its output, one input that it is given, and one that it finds by itself.
COMMANDS = [
    ("detect voc --detector a.xml -o out.xml", "out.xml", "a.xml", "voc/a.png"),
    ("convert a.xml out.mien", "out.mien", "a.xml", "a.xml"),
    ("inspect a.xml --draw out.png", "out.png", "a.xml", "a.xml"),
    ("data convert voc out.xml", "out.xml", "voc/a.xml", "voc/a.png"),
    ("train landmarks a.csv -o out.mien --resume", "out.mien", "a.csv", "voc/a.png"),
    ("train detector voc --backgrounds bg.txt -o out.xml", "out.xml", "voc/a.xml", "bg.png"),
    ("eval detector a.csv --model a.xml --plots .", "roc.png", "a.xml", "voc/a.png"),
]
each_command = pytest.mark.parametrize(("command", "output"), [each[:2] for each in COMMANDS])


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path, random_cascade_xml(0, (18, 22), nodes=2), "a.xml")
    Path("voc").mkdir()
    for name in ("voc/a.png", "bg.png"):
        Image.new("L", (40, 40)).save(name)
    Path("voc/a.xml").write_text(VOC)
    Path("bg.txt").write_text("bg.png")
    Path("a.csv").write_text("image,x,y,w,h,a_x,a_y\nvoc/a.png,5,5,20,20,9,9\n")
    for trainer in ("train_detector", "train_landmarker"):
        monkeypatch.setattr(f"mien.cli.train.{trainer}", lambda *_, **__: mien.Detector.load("a.xml"))


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(command, words):
    before = contents()
    result = CliRunner().invoke(app, command.split())
    assert words in str(result.exception)
    assert (result.stdout, contents()) == ("", before)


@each_command
def test_a_file_is_replaced_only_if_told_and_keeps_its_mode(command, output):
    Path(output).write_text("mine")
    Path(output).chmod(0o400)
    assert_refused(f"{command} --overwrite", "is read-only")
    Path(output).chmod(0o600)
    assert_refused(command, "give --overwrite")
    assert run(f"{command} --overwrite").exit_code == 0
    assert Path(output).read_bytes() != b"mine"
    assert Path(output).stat().st_mode & 0o777 == 0o600
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(("command", "output", "given", "found"), COMMANDS)
def test_an_input_is_never_replaced(command, output, given, found):
    for link in (Path.symlink_to, Path.hardlink_to):
        for target in (given, found):
            link(Path(output), target)
            assert_refused(f"{command} --overwrite", "is an input")
            Path(output).unlink()


@pytest.mark.parametrize("output", ["a.csv", "voc/../a.csv", "new/../a.csv"])
def test_an_input_is_known_by_any_spelling(output):
    assert_refused(f"data convert a.csv {output} --overwrite", "is an input")


@each_command
def test_two_runs_cannot_share_an_output(command, output):
    with locked(output):
        assert_refused(command, "another run")


@pytest.mark.parametrize(
    "command", ["inspect a.xml --draw out.png", "eval detector a.csv --model a.xml --plots ."]
)
def test_a_picture_of_the_same_model_needs_no_option(command, tmp_path):
    run(command)
    assert run(command).exit_code == 0
    written(tmp_path, random_cascade_xml(1, (18, 22), nodes=2), "a.xml")
    assert_refused(command, "give --overwrite")


def test_a_file_that_appears_during_the_work_is_kept_and_so_is_the_work(monkeypatch):
    find = Finder.find
    monkeypatch.setattr(Finder, "find", lambda *given: shutil.copy("a.csv", "out.csv") and find(*given))
    with pytest.raises(FileExistsError):
        run("detect voc -o out.csv")
    assert Path("out.csv").read_text() == Path("a.csv").read_text()
    assert "resuming: 1 of 1" in run("detect voc -o out.csv --overwrite").stderr
