import subprocess
import sys

import av
import numpy as np
import pytest

import mien
from clips import walk
from mien._base.files import writing
from mien.video.writing import writing_video


def save(path, frames, step):
    with writing(path) as file, writing_video(file, "a comment") as add:
        for number, pixels in enumerate(frames):
            add(mien.Frame(pixels, number * step))


@pytest.mark.parametrize("step", [0.02, 0.5])
def test_every_frame_lasts_its_time(step, tmp_path):
    save(tmp_path / "a.mp4", walk(6), step)
    with av.open(tmp_path / "a.mp4") as container:
        assert container.duration / 1e6 == pytest.approx(6 * step)
        assert [frame.time for frame in container.decode()] == pytest.approx(step * np.arange(6))


def test_frames_that_cannot_be_encoded_name_the_file(tmp_path):
    with pytest.raises(OSError, match=r"a\.mp4: cannot be written"):
        save(tmp_path / "a.mp4", [np.zeros((2, 40_000, 3), np.uint8)], 1)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_short_write_is_an_error_and_keeps_the_old_file(tmp_path):
    (tmp_path / "a.mp4").write_text("old")
    program = """
import resource, numpy as np, mien
from mien._base.files import writing
from mien.video.writing import writing_video
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
with writing("a.mp4") as file, writing_video(file, "") as add:
    add(mien.Frame(np.random.default_rng(0).integers(256, size=(128, 128, 3), dtype=np.uint8), 0))
"""
    done = subprocess.run([sys.executable, "-B", "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "cannot be written: File too large: 'a.mp4'" in done.stderr.splitlines()[-1]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
