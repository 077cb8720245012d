import subprocess
import sys

import pytest
from typer.testing import CliRunner

from mien import Detector, Landmarker
from mien.cli import app
from synthetic import dlib_dat, random_cascade_xml, random_forests, written


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path, random_cascade_xml(0, (18, 22), nodes=2), "cascade.xml")
    written(tmp_path, dlib_dat(*random_forests(0, points=21)), "shapes.dat")


def mien(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def facts(path):
    return {line[:16].strip(): line[17:] for line in mien("inspect", path).splitlines()}


def test_a_cascade_converts_without_loss():
    assert "Wrote out/cascade.mien" in mien("convert", "cascade.xml", "out/cascade.mien")
    assert Detector.load("out/cascade.mien").to_bytes() == Detector.load("cascade.xml").to_bytes()
    expected = {
        "kind": "detector",
        "window": "18x22",
        "features": "48 Haar",
        "stages": "4",
        "trees per stage": "6 6 6 6",
    }
    assert expected.items() <= facts("out/cascade.mien").items()


@pytest.mark.parametrize(
    ("options", "leaves"),
    [([], "coded in 48 bytes"), (["--leaf-bytes", "16"], "coded in 16 bytes"), (["--exact"], "exact")],
)
def test_a_landmarker_converts(options, leaves):
    mien("convert", "shapes.dat", "shapes.mien", *options)
    expected = {"kind": "landmarker", "points": "21", "levels": "3", "leaves": leaves, "source": "shapes.dat"}
    assert expected.items() <= facts("shapes.mien").items()
    assert (Landmarker.load("shapes.mien").to_bytes() == Landmarker.load("shapes.dat").to_bytes()) == (
        leaves == "exact"
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["inspect", "absent.xml"], "absent.xml: No such model file"),
        (["convert", "cascade.xml", "cascade.xml"], "cascade.xml"),
        (["convert", "shapes.dat", "out.mien", "--leaf-bytes", "3"], "16 to 1024, got 3"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(arguments, cause, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = subprocess.run([sys.executable, "-m", "mien", *arguments], capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert line.startswith("error: ") and cause in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
