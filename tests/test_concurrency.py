"""Threads that share a model, and processes forked after its first use, get the results of one caller alone."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mien import Detector
from synthetic import landmarker, random_cascade_xml, random_forests, texture, written

CALLERS = 8
HUNG_AFTER_SECONDS = 120
# Each caller has its own image, so that mixed-up results show.
IMAGES = [texture(seed, 320 + seed, 240, 3) for seed in range(CALLERS)]

# NumPy keeps idle BLAS threads, so Python 3.12 warns at any fork.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture(params=["exact", "coded"])
def find(request, tmp_path):
    """A function that detects and fits with one pair of models."""
    detector = Detector.load(written(tmp_path, random_cascade_xml(0, stages=8)))
    exact = landmarker(*random_forests(0))
    model = exact.compact() if request.param == "coded" else exact

    def run(image, threads):
        found = detector.detect(image, min_score=1, threads=threads)
        assert len(found) > 10
        points = model.fit(image, found.boxes, threads=threads)
        return found.boxes.tolist(), found.scores.tolist(), points.tolist()

    return run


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
