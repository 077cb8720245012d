"""Real data and peers' models. A test that asks for one that is absent skips, or fails under CI."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("MIEN_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
SAVED_BY_0_2 = Path(__file__).parent / "models" / "saved_by_0_2"
"""Files that release 0.2.0 wrote, when it was trained on the badges of drawn.py."""


def required(path):
    if not path.exists():
        (pytest.fail if os.environ.get("MIEN_REQUIRE_DATA") else pytest.skip)(f"{path} is missing")
    return path


def data(name):
    return required(DATA / name)


def lbp_cascade(name):
    """One of the cascades of Debian's opencv-data."""
    return required(Path("/usr/share/opencv4/lbpcascades") / f"lbpcascade_{name}.xml")


def haar_cascade(name):
    """One of the cascades in OpenCV's wheel."""
    import cv2

    return Path(cv2.data.haarcascades) / f"haarcascade_{name}.xml"


def dlib_68():
    """The face model of Debian's libdlib-data."""
    return required(Path("/usr/share/dlib/shape_predictor_68_face_landmarks.dat"))
