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


@pytest.mark.parametrize("name", mien.__all__)
def test_a_public_name_has_an_example_and_its_members_are_described(name):
    public = getattr(mien, name)
    assert f"{public.__module__}.{name}" in EXAMPLES
    members = inspect.getmembers(public, lambda each: inspect.isfunction(each) or isinstance(each, property))
    assert [name for name, member in members if not name.startswith("_") and not member.__doc__] == []
