import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from mien.cli import app
from mien.imaging.drawing import AMBER, GREEN


def test_the_demo_marks_a_face_and_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mien-demo.jpg").write_text("mine")
    assert str(tmp_path / "mien-demo-2.jpg") in CliRunner().invoke(app, ["demo"]).stdout
    assert (tmp_path / "mien-demo.jpg").read_text() == "mine"
    face = np.asarray(Image.open("mien-demo-2.jpg"), int)[80:380, 130:400]
    for colour in (GREEN, AMBER):
        assert (np.abs(face - colour).max(axis=2) < 50).sum() > 50


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("matplotlib", ["demo"], "plot"),
        ("pillow_heif", ["detect", "a.heic"], "heif"),
        ("distributed", ["detect", "a.heic", "--scheduler", "never contacted"], "dask"),
    ],
)
def test_a_missing_extra_is_named(module, arguments, extra, tmp_path):
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(20))
    program = f"import sys; sys.modules[{module!r}] = None; from mien.cli import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", program, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert result.stderr.startswith("error: ")
    assert f'pip install ".[{extra}]"' in result.stderr
