from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mien.errors import DatasetError
from mien.formats.labels import read_backgrounds


def test_paths_start_at_the_list_or_the_working_directory(tmp_path, picture, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("lists/my a.png", "my a.png", "other/b.png"):
        picture(name)
    Path("lists/bg.txt").write_bytes(b"\xef\xbb\xbf# none\r\nmy a.png\r\n\r\nother\\b.png \r\n")
    assert read_backgrounds("lists/bg.txt") == [Path("lists/my a.png"), Path("other/b.png")]


def test_folders_files_and_arrays(tmp_path, picture):
    path = picture("deep/er/a.png")
    assert read_backgrounds(tmp_path) == read_backgrounds(path) == read_backgrounds([str(path)]) == [path]
    assert [image.shape for image in read_backgrounds(np.zeros((2, 5, 6), np.uint8))] == [(5, 6)] * 2


def test_one_image_in_memory_is_not_taken_for_a_list(picture):
    with Image.open(picture("a.png")) as image:
        assert [each.shape for each in read_backgrounds(image)] == [(80, 100)]


def test_every_problem_is_reported(tmp_path):
    (tmp_path / "text.png").write_text("no")
    (tmp_path / "bg.txt").write_text("gone.png\n\ntext.png\n")
    with pytest.raises(DatasetError, match=r"(?s)bg\.txt:1: no such image.*bg\.txt:3: .*not an image"):
        read_backgrounds(tmp_path / "bg.txt")


@pytest.mark.parametrize(
    ("source", "cause"),
    [([], "no images"), (np.zeros((9, 9, 3), np.uint8), "in a list"), ([None], "background 0"), (3, "int")],
)
def test_refusals(source, cause):
    with pytest.raises(DatasetError, match=cause):
        read_backgrounds(source)
