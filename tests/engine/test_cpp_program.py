"""A C++ program that uses the headers gets exactly the numbers of `find_faces`."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import mien
import resources
from mien._base.model import bundled_path
from portraits import portrait

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Not optimised, which compiles several times faster and must not change a bit."""
    path = tmp_path_factory.mktemp("cpp") / "print_objects"
    flags = ["-std=c++17", "-ffp-contract=off", "-pthread", "-I", HERE.parents[1] / "cpp" / "include"]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, HERE / "print_objects.cpp", "-o", path], check=True)
    return path


@pytest.mark.parametrize("rolls", [[0], [0, 15, 55]], ids=["upright", "rolled"])
@pytest.mark.parametrize("is_soft", [True, False], ids=["soft", "classic"])
def test_cpp_and_python_agree_exactly(program, is_soft, rolls, tmp_path):
    pixels = np.hstack([portrait(160).rotate(degrees) for degrees in rolls])
    pixels.tofile(tmp_path / "pixels")
    detector = tmp_path / "detector.mien"
    mien.Detector.load("face" if is_soft else resources.haar_cascade("frontalface_alt2")).save(detector)
    height, width, _ = pixels.shape
    command = [program, detector, bundled_path("face_68"), tmp_path / "pixels", str(width), str(height)]
    lines = subprocess.check_output(command, text=True).splitlines()
    printed = np.float32([list(map(float.fromhex, line.split())) for line in lines])
    faces = mien.find_faces(pixels, detector=detector, min_size=40, angles=[0, 60])
    assert len(faces) >= len(rolls)
    columns = faces.boxes, faces.scores, faces.angles, faces.confidences, faces.points.reshape(len(faces), -1)
    np.testing.assert_array_equal(printed, np.column_stack(columns), strict=True)
