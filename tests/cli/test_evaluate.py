import json
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from mien._base.extras import MissingExtraError
from mien.cli import app
from mien.landmarks.landmarker import Landmarker

CASCADE = ["--model", cv2.data.haarcascades + "haarcascade_frontalface_default.xml"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("crops").mkdir()
    Image.new("L", (50, 40)).save("crops/$a$.png")
    Path("labels.csv").write_text("image,x,y,w,h,a_x,a_y,b_x,b_y\ncrops/$a$.png,5,5,30,30,3,4,,\n")


def run(*arguments):
    return CliRunner().invoke(app, ["eval", *arguments], catch_exceptions=False)


def plot_names():
    return sorted(path.stem for path in Path("out").iterdir())


def test_landmarks(monkeypatch):
    zeros = np.zeros((1, 2, 2), np.float32)
    model = SimpleNamespace(
        point_names=("a", "b"), mean_shape=zeros[0], fit=lambda *_, **__: zeros, to_bytes=bytes
    )
    monkeypatch.setattr(Landmarker, "load", lambda _: model)
    figures = json.loads(run("landmarks", "labels.csv", "--normaliser", "pixels", "--json").stdout)
    assert (figures["mean_error"], figures["error_per_point"]) == (5, {"a": 5, "b": None})
    assert "mean error 0.1667" in " ".join(run("landmarks", "labels.csv", "--plots", "out").stdout.split())
    assert plot_names() == ["cumulative_error", "worst_fits"]
    with pytest.raises(ValueError, match="no object can be scored"):
        run("landmarks", "labels.csv", "--normaliser", "a,b")


def test_photos_where_nothing_is_found():
    words = " ".join(
        run("detector", "labels.csv", *CASCADE, "--false-positives", "3", "--plots", "out").stdout.split()
    )
    for expected in ("misses 1", "precision -", "recall at 3 false positives 0.0000"):
        assert expected in words
    assert plot_names() == ["false_positives", "misses", "precision_recall", "roc"]


def test_crops():
    result = run("detector", "crops", *CASCADE, "--backgrounds", "crops", "--json", "--plots", "out")
    figures = json.loads(result.stdout)
    assert [figures[key] for key in ("accuracy", "true_negatives", "misses", "precision")] == [
        0.5,
        1,
        1,
        None,
    ]
    assert "roc" in plot_names()


def test_missing_matplotlib_is_reported_before_any_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(MissingExtraError, match="plot"):
        run("detector", "gone.json", "--model", "gone.mien", "--plots", "out")


@pytest.mark.parametrize("option", ["--false-positives", "--window"])
def test_bad_options(option):
    with pytest.raises(ValueError, match=option):
        run("detector", "labels.csv", *CASCADE, option, "ten")
