"""The examples in docstrings run in an empty folder that holds a portrait, photo.jpg."""

import shutil

import numpy as np
import pytest

import mien


@pytest.fixture(autouse=True)
def surroundings_of_examples(request):
    if not isinstance(request.node, pytest.DoctestItem):
        return
    cbook = pytest.importorskip("matplotlib.cbook")
    folder = request.getfixturevalue("tmp_path")
    shutil.copy(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False), folder / "photo.jpg")
    request.getfixturevalue("monkeypatch").chdir(folder)
    request.getfixturevalue("doctest_namespace").update(np=np, mien=mien)
