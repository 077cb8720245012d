"""The examples in the installed package's docstrings. Each runs in an empty folder that holds a portrait, photo.jpg."""

import doctest
import importlib
import inspect
import pkgutil
import shutil

import numpy as np
import pytest
from matplotlib import cbook

import mien
import mien.evaluation
from mien.compat import cv2, dlib

MODULES = [
    each.name for each in pkgutil.walk_packages(mien.__path__, "mien.") if each.name != "mien.__main__"
]
EXAMPLES = {
    each.name: each
    for name in MODULES
    for each in doctest.DocTestFinder().find(
        importlib.import_module(name), extraglobs={"np": np, "mien": mien}
    )
    if each.examples
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_runs(name, tmp_path, monkeypatch):
    shutil.copy(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False), tmp_path / "photo.jpg")
    monkeypatch.chdir(tmp_path)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(EXAMPLES[name])
    assert (results.failed, results.skipped) == (0, 0)


PUBLIC = {
    *(getattr(module, name) for module in (mien, mien.evaluation, dlib) for name in module.__all__),
    *(each for each in vars(cv2).values() if callable(each) and inspect.getmodule(each) is cv2),
}
NAMED = {f"{each.__module__}.{each.__name__}": each for each in PUBLIC if each.__name__[0] != "_"}


@pytest.mark.parametrize("name", sorted(NAMED))
def test_a_public_name_has_an_example(name):
    assert name in EXAMPLES


@pytest.mark.parametrize("name", mien.__all__)
def test_the_members_of_a_public_class_are_described(name):
    public = getattr(mien, name)
    members = inspect.getmembers(public, lambda each: inspect.isfunction(each) or isinstance(each, property))
    assert [name for name, member in members if not name.startswith("_") and not member.__doc__] == []
