"""OpenCV's cascades and dlib's 68-point model, run by their own library and by mien.

python bench/compare.py [SECTION...]
"""

import platform
import tempfile
from pathlib import Path
from typing import NamedTuple

import cv2
import dlib
import numpy as np

import mien
from common.data import DATA, DLIB_68, FRONTAL_FACE, HAAR, LBP, dlib_rectangle, photos, point_error, read_grey
from common.tables import row, run_sections, table
from common.timing import milliseconds, on_each_target
from mien import _engine
from mien._base.model import bundled_path
from mien.compat import cv2 as mien_cv2
from mien.evaluation.matching import iou
from mien.landmarks.boxes import move_boxes
from mien.landmarks.face_box_styles import restyle

HEADLINE = [
    FRONTAL_FACE,
    HAAR / "haarcascade_frontalface_alt.xml",
    HAAR / "haarcascade_frontalface_alt2.xml",
    LBP / "lbpcascade_frontalface.xml",
]


def compare_cascade(path, images):
    ours = mien_cv2.CascadeClassifier(path).detectMultiScale
    theirs = milliseconds(cv2.CascadeClassifier(str(path)).detectMultiScale, images, rounds=2)
    mien_cv2.setNumThreads(1)
    times = on_each_target(lambda: milliseconds(ours, images))
    mien_cv2.setNumThreads(2)
    cells = [f"{time:.3g} ({theirs / time:.1f}x)" for time in times]
    two_threads = f"{times[-1] / milliseconds(ours, images):.2f}x"
    row(path.stem.replace("haarcascade_", ""), f"{theirs:.4g}", *cells, two_threads)


def run_cascades():
    cv2.setNumThreads(1)
    everything = sorted([*HAAR.glob("*.xml"), *LBP.glob("*.xml")])
    for size, count, paths in [
        ((640, 480), 4, everything),
        ((1920, 1080), 2, HEADLINE),
        ((160, 120), 40, HEADLINE),
    ]:
        table(
            "detectMultiScale at {}x{}, ms".format(*size),
            "Cascade",
            "OpenCV",
            *_engine.simd_targets(),
            "Two threads",
        )
        images = photos(count, size)
        for path in paths:
            compare_cascade(path, images)


class Face(NamedTuple):
    image: np.ndarray
    box: np.ndarray
    """Where the fit starts."""
    truth: np.ndarray
    given_box: np.ndarray


def hog_boxes(image, detector=dlib.get_frontal_face_detector()):  # noqa: B008
    return np.array([(r.left(), r.top(), r.width(), r.height()) for r in detector(image)]).reshape(-1, 4)


def found_faces(find_boxes, style):
    """Yield the test faces that a detector finds, with its boxes."""
    for labelled in mien.read_dataset(DATA / "landmarks/test_68.json"):
        image = read_grey(labelled.image)
        boxes = find_boxes(image)
        overlaps = iou(labelled.boxes, restyle(boxes, style, "300w"))[0]
        if overlaps.max(initial=0) > 0.5:
            yield Face(image, boxes[overlaps.argmax()], labelled.points[0], labelled.boxes)


def error(points, faces):
    truth = np.array([face.truth for face in faces])
    return f"{point_error(np.reshape(points, truth.shape), truth).mean():.3f}"


def compare_landmarker(name, path, faces, theirs):
    model = mien.Landmarker.load(path)

    def fit(face):
        return model.fit(face.image, face.box, threads=1)

    times = on_each_target(lambda: milliseconds(fit, faces, rounds=10))
    cells = [f"{time:.3f} ({theirs / time:.1f}x)" for time in times]
    size, loading = path.stat().st_size / 1e6, milliseconds(mien.Landmarker.load, [path])
    row(name, f"{size:.1f}", f"{loading:.1f}", error(list(map(fit, faces)), faces), *cells)


def run_landmarks():
    faces = list(found_faces(hog_boxes, "dlib"))
    predictor = dlib.shape_predictor(str(DLIB_68))
    calls = [(face.image, dlib_rectangle(face.box)) for face in faces]
    theirs = milliseconds(lambda call: predictor(*call), calls, rounds=10)
    points = [[(part.x, part.y) for part in predictor(*call).parts()] for call in calls]
    loading = milliseconds(dlib.shape_predictor, [str(DLIB_68)], rounds=1)
    targets = _engine.simd_targets()
    table(f"68 points on {len(faces)} faces, ms a face", "Model", "MB", "Load, ms", "Error, %", *targets)
    size = f"{DLIB_68.stat().st_size / 1e6:.1f}"
    row("dlib", size, f"{loading:.1f}", error(points, faces), *[f"{theirs:.3f}"] * len(targets))
    compare_landmarker("dlib's file", DLIB_68, faces, theirs)
    with tempfile.TemporaryDirectory() as folder:
        converted = Path(folder) / "converted.mien"
        mien.Landmarker.load(DLIB_68).compact().save(converted)
        compare_landmarker("converted", converted, faces, theirs)
    given = [face._replace(box=face.given_box) for face in faces]
    compare_landmarker("bundled, from the given boxes", bundled_path("face_68"), given, theirs)


def run_boxes():
    model, cascade = mien.Landmarker.load(), mien.Detector.load(FRONTAL_FACE)
    test = mien.read_dataset(DATA / "landmarks/test_68.json")
    given = [Face(read_grey(each.image), each.boxes, each.points[0], each.boxes) for each in test]
    cases = [
        (name, [face._replace(box=move_boxes(face.box, change)) for face in given], None)
        for name, change in {
            "10% left": (-0.1, 0, 1, 1),
            "10% right": (0.1, 0, 1, 1),
            "10% up": (0, -0.1, 1, 1),
            "10% down": (0, 0.1, 1, 1),
            "10% smaller": (0, 0, 0.9, 0.9),
            "10% larger": (0, 0, 1.1, 1.1),
        }.items()
    ]
    cases.append(("dlib's HOG", list(found_faces(hog_boxes, "dlib")), "dlib"))
    cases.append(
        ("OpenCV's default", list(found_faces(lambda image: cascade.detect(image).boxes, "opencv")), "opencv")
    )
    table("The bundled model's error, %", "Boxes", "Faces", "From these", "From the given ones")
    for name, faces, style in cases:
        moved = [model.fit(face.image, face.box, box_style=style) for face in faces]
        given = [model.fit(face.image, face.given_box) for face in faces]
        row(name, len(faces), error(moved, faces), error(given, faces))


if __name__ == "__main__":
    print(f"{platform.machine()}, OpenCV {cv2.__version__}, dlib {dlib.__version__}")
    run_sections({"cascades": run_cascades, "landmarks": run_landmarks, "boxes": run_boxes})
