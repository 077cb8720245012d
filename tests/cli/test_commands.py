import subprocess
import sys

import pytest
from typer.testing import CliRunner

from mien.cli import app
from portraits import save_album


def test_one_photo_loads_only_what_it_needs(tmp_path):
    program = "import atexit, sys, mien.cli; atexit.register(lambda: print(*sys.modules)); mien.cli.main()"
    arguments = ["detect", *save_album(tmp_path, 1), "--min-size", "30", "--threads", "2"]
    loaded = subprocess.check_output([sys.executable, "-c", program, *arguments], text=True).split()
    assert "mien.finding.finder" in loaded
    packages = "av concurrent distributed hashlib matplotlib pydantic rich threadpoolctl PIL.ImageDraw"
    ours = "cli.data cli.evaluate cli.models cli.train evaluation faces formats training video.reading"
    needless = {*packages.split(), *(f"mien.{name}" for name in ours.split())}
    assert [name for name in loaded if name in needless] == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "Measure a model"),
        ("train", "Train a cascade"),
        ("detcet", "Did you mean 'detect'"),
        ("detect", "Missing argument"),
        ("train landmarks a.tps", "Missing option"),
        ("detect a.jpg --threads 0", "Invalid value for '--threads'"),
        ("detect a.jpg --min-size wide", "Invalid value for '--min-size'"),
        ("detect a.jpg --detector a.xml --detector=b.xml", "--detector is given 2 times"),
        ("detect a.jpg -o a.csv --output b.csv", "--output/-o is given 2 times"),
        ("train landmarks a.tps -o a.mien --mirror --no-mirror", "--mirror/--no-mirror is given 2 times"),
        ("data inspect a.pts --pts-base 2", "Invalid value for '--pts-base'"),
    ],
)
def test_wrong_usage_is_explained(arguments, words):
    result = CliRunner().invoke(app, arguments.split())
    assert result.exit_code == 2
    assert words in result.output
