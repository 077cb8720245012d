"""Where the data and the peers' models are, and the usual error of 68 points."""

import os
from pathlib import Path

import cv2
import dlib
import numpy as np

DATA = Path(os.environ.get("MIEN_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))
DLIB_68 = Path("/usr/share/dlib/shape_predictor_68_face_landmarks.dat")
HAAR = Path(cv2.data.haarcascades)
FRONTAL_FACE = HAAR / "haarcascade_frontalface_default.xml"
LBP = Path("/usr/share/opencv4/lbpcascades")
_RIGHT_EYE_CORNER, _LEFT_EYE_CORNER = 36, 45


def read_grey(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def photos(count, size, folder="detection/scenes"):
    """Grey photos, evenly spread over a folder and resized to ``size``."""
    paths = sorted((DATA / folder).glob("*.jpg"))
    if not paths:
        raise SystemExit(f"no photos in {DATA / folder}; set MIEN_DATA")
    chosen = paths[len(paths) // count // 2 :: len(paths) // count][:count]
    return [cv2.resize(read_grey(path), size, interpolation=cv2.INTER_AREA) for path in chosen]


def dlib_rectangle(box):
    x, y, width, height = box
    return dlib.rectangle(x, y, x + width - 1, y + height - 1)


def eye_span(points):
    """The distance between the eyes' outer corners."""
    return np.linalg.norm(points[..., _RIGHT_EYE_CORNER, :] - points[..., _LEFT_EYE_CORNER, :], axis=-1)


def point_error(points, truth):
    """Each face's mean distance from the true points, as a percentage of its `eye_span`."""
    return 100 * np.linalg.norm(points - truth, axis=-1).mean(axis=-1) / eye_span(truth)
