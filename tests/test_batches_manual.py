"""The examples of docs/batches.md and docs/video.md."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from clips import save_clip, walk
from portraits import portrait, save_album

PAGES = [Path(__file__).parents[1] / "docs" / name for name in ("batches.md", "video.md")]
EXAMPLES = re.findall(r"```(python|sh)\n(.*?)```", "".join(page.read_text() for page in PAGES), re.DOTALL)


@pytest.mark.parametrize(("language", "text"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_runs(language, text, tmp_path):
    portrait(512).save(tmp_path / "photo.jpg")
    save_clip(tmp_path / "clip.mp4", walk(3))
    for folder in ("photos", "more"):
        save_album(tmp_path / folder, 2)
    (tmp_path / "example.py").write_text(text)
    commands = (
        [["example.py"]]
        if language == "python"
        else [["-m", *shlex.split(line)] for line in text.splitlines()]
    )
    for arguments in commands:
        subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True)
