"""Threads that share a model, and processes forked after its first use, get the results of one caller alone."""

import multiprocessing
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from mien import Detector, Landmarker, find_faces
from portraits import portrait
from synthetic import landmarker, random_cascade_xml, random_forests, written

CALLERS = 8
HUNG_AFTER_SECONDS = 120
# Each caller has its own image, so that mixed-up results show.
IMAGES = [np.hstack([portrait(100 + 5 * caller)] * 4) for caller in range(CALLERS)]

# NumPy keeps idle BLAS threads, so Python warns at any fork.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture(params=["exact", "coded", "bundled"])
def find(request, tmp_path):
    """A function that detects and fits with one pair of models, in two steps and in one."""
    if request.param == "bundled":
        detector, model, min_score = Detector.load(), Landmarker.load(), -np.inf
    else:
        detector, min_score = Detector.load(written(tmp_path, random_cascade_xml(0, stages=8))), 1
        exact = landmarker(*random_forests(0))
        model = exact.compact(16) if request.param == "coded" else exact

    def run(image, threads):
        options = {"min_score": min_score, "angles": [0, 30], "threads": threads}
        found = detector.detect(image, **options)
        assert len(found) > 1
        points = model.fit(image, found.boxes, threads=threads)
        faces = find_faces(image, detector=detector, landmarker=model, **options)
        return [
            each.tolist() for each in (found.boxes, found.scores, points, faces.points, faces.confidences)
        ]

    return run


def test_the_engine_declares_that_it_needs_no_gil():
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        program = "import sys, mien._engine; print(sys._is_gil_enabled())"
        assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
    else:
        # For a Python with a GIL, pybind11 leaves the declaration out of the binary.
        source = (Path(__file__).parents[1] / "cpp" / "bindings" / "module.cpp").read_text()
        assert "PYBIND11_MODULE(_engine, module, pybind11::mod_gil_not_used())" in source


def test_eight_threads_share_a_detector_and_a_landmarker(find):
    together = threading.Barrier(CALLERS, timeout=HUNG_AFTER_SECONDS)

    def call(caller):
        together.wait()
        return [find(IMAGES[caller], threads) for threads in (1, 2, 3)]

    with ThreadPoolExecutor(CALLERS) as pool:
        results = list(pool.map(call, range(CALLERS)))
    assert results == [[find(image, 1)] * 3 for image in IMAGES]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_processes_forked_after_first_use(find):
    expected = [find(image, 3) for image in IMAGES[:3]]

    def check(index):
        assert find(IMAGES[index], 3) == expected[index]

    children = [multiprocessing.get_context("fork").Process(target=check, args=[i]) for i in range(3)]
    try:
        for child in children:
            child.start()
        check(0)
        for child in children:
            child.join(HUNG_AFTER_SECONDS)
        assert [child.exitcode for child in children] == [0, 0, 0]
    finally:
        for child in children:
            if child.is_alive():
                child.kill()
