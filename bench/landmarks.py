"""dlib's 68-point model, run by dlib and by mien, and the bundled model."""

import tempfile
from pathlib import Path

import cv2
import dlib
import numpy as np

import mien
from common import DATA, DLIB_68, HAAR, milliseconds, row, table
from mien import _engine
from mien.evaluation.matching import iou
from mien.landmarks.boxes import move_boxes, restyle
from mien.landmarks.landmarker import BUNDLED


def hog_boxes(image, detector=dlib.get_frontal_face_detector()):  # noqa: B008
    return np.array([(r.left(), r.top(), r.width(), r.height()) for r in detector(image)]).reshape(-1, 4)


def found_faces(find_boxes, style):
    """Yield the image, the detector's box, the true points and the given box of each test face that it finds."""
    for labelled in mien.read_dataset(DATA / "landmarks/test_68.json"):
        image = cv2.imread(str(labelled.image), 0)
        boxes = find_boxes(image)
        overlaps = iou(labelled.boxes, restyle(boxes, style, "300w"))[0]
        if overlaps.max(initial=0) > 0.5:
            yield image, boxes[overlaps.argmax()], labelled.points[0], labelled.boxes


def error(points, faces):
    truth = np.array([face[2] for face in faces])
    distances = np.linalg.norm(np.reshape(points, truth.shape) - truth, axis=2).mean(axis=1)
    return f"{100 * (distances / np.linalg.norm(truth[:, 36] - truth[:, 45], axis=1)).mean():.3f}"


def compare(name, path, faces, theirs):
    model = mien.Landmarker.load(path)

    def fit(face):
        return model.fit(face[0], face[1], threads=1)

    cells = []
    for target in _engine.simd_targets():
        _engine.set_simd_target(target)
        ours = milliseconds(fit, faces, rounds=10)
        cells.append(f"{ours:.3f} ({theirs / ours:.1f}x)")
    loading = milliseconds(mien.Landmarker.load, [path])
    row(
        name,
        f"{path.stat().st_size / 1e6:.1f}",
        f"{loading:.1f}",
        error([fit(face) for face in faces], faces),
        *cells,
    )


def run():
    faces = list(found_faces(hog_boxes, "dlib"))
    predictor = dlib.shape_predictor(str(DLIB_68))
    calls = [(image, dlib.rectangle(x, y, x + w - 1, y + h - 1)) for image, (x, y, w, h), *_ in faces]
    theirs = milliseconds(lambda call: predictor(*call), calls, rounds=10)
    points = [[(part.x, part.y) for part in predictor(*call).parts()] for call in calls]
    loading = milliseconds(dlib.shape_predictor, [str(DLIB_68)], rounds=1)
    targets = _engine.simd_targets()
    table(f"68 points on {len(faces)} faces, ms a face", "Model", "MB", "Load, ms", "Error, %", *targets)
    size = f"{DLIB_68.stat().st_size / 1e6:.1f}"
    row("dlib", size, f"{loading:.1f}", error(points, faces), *[f"{theirs:.3f}"] * len(targets))
    compare("dlib's file", DLIB_68, faces, theirs)
    with tempfile.TemporaryDirectory() as folder:
        converted = Path(folder) / "converted.mien"
        mien.Landmarker.load(DLIB_68).compact().save(converted)
        compare("converted", converted, faces, theirs)
    compare(
        "bundled, from the given boxes",
        BUNDLED,
        [(image, given, true) for image, _, true, given in faces],
        theirs,
    )


def run_boxes():
    model, cascade = mien.Landmarker.load(), mien.Detector.load(HAAR / "haarcascade_frontalface_default.xml")
    test = mien.read_dataset(DATA / "landmarks/test_68.json")
    given = [(cv2.imread(str(each.image), 0), each.boxes, each.points[0], each.boxes) for each in test]
    cases = [
        (name, [(image, move_boxes(box, change), *rest) for image, box, *rest in given], None)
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
        moved = [model.fit(image, box, box_style=style) for image, box, *_ in faces]
        row(
            name,
            len(faces),
            error(moved, faces),
            error([model.fit(face[0], face[3]) for face in faces], faces),
        )
