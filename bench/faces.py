"""The bundled face detector and `find_faces`: speed beside the peers, accuracy, and what disturbs it.

python bench/faces.py [SECTION...]
"""

import math
from dataclasses import replace
from functools import partial

import cv2
import dlib
import numpy as np
from PIL import Image

import mien
from common.data import DATA, DLIB_68, FRONTAL_FACE, photos, point_error, read_grey
from common.tables import row, run_sections, table
from common.timing import milliseconds, on_each_target
from mien import _engine
from mien.evaluation.matching import iou
from mien.landmarks.face_box_styles import restyle

BAD_FIT = 8.0
LARGE_FACE = 80


def speed(detector):
    cv2.setNumThreads(1)
    cascade = cv2.CascadeClassifier(str(FRONTAL_FACE))
    hog, predictor = dlib.get_frontal_face_detector(), dlib.shape_predictor(str(DLIB_68))
    scenes, portraits = photos(16, (640, 480)), [on_canvas(each) for each in faces_68("train")[:16]]
    jobs = [
        (
            "Scenes, from 24 px",
            "OpenCV",
            scenes,
            cascade.detectMultiScale,
            lambda image: detector.detect(image, threads=1),
        ),
        *(
            (
                f"{name}, from 80 px, with points",
                "dlib",
                images,
                lambda image: [predictor(image, box) for box in hog(image)],
                lambda image: mien.find_faces(image, min_size=80, detector=detector, threads=1),
            )
            for name, images in (("Scenes", scenes), ("One face", portraits))
        ),
    ]
    table("640x480, one thread, ms", "Job", "Peer", *_engine.simd_targets())
    for name, peer, images, theirs, ours in jobs:
        slow, times = milliseconds(theirs, images), on_each_target(partial(milliseconds, ours, images, 5))
        row(name, f"{peer} {slow:.3g}", *(f"{fast:.3g} ({slow / fast:.1f}x)" for fast in times))


def faces_68(part):
    return mien.read_dataset(DATA / f"landmarks/{part}_68.json")


def on_canvas(labelled):
    """A portrait in the corner of a photo without people."""
    canvas = photos(1, (640, 480), "detection/backgrounds")[0]
    face = read_grey(labelled.image)[:480, :640]
    canvas[: face.shape[0], : face.shape[1]] = face
    return canvas


def accuracy(detector):
    in_colour = mien.read_dataset(DATA / "detection/fddb.json")
    sets = (
        (in_colour, None),
        (replace(in_colour, images=tuple(map(grey, in_colour))), None),
        (DATA / "detection/mit_cmu.json", 16),
    )
    fddb, in_grey, mit = (
        mien.evaluate_detector(detector, data, align_boxes=True, min_size=size) for data, size in sets
    )
    table(
        "Recall at total false positives",
        "FDDB at 58",
        "at 200",
        "FDDB in grey at 58",
        "MIT+CMU at 10",
        "at 31",
        "at 95",
    )
    points = (fddb, (58, 200)), (in_grey, (58,)), (mit, (10, 31, 95))
    row(*(f"{report.recall_at(count):.3f}" for report, counts in points for count in counts))
    table("Recall, and false positives in 100 photos", "min_score", "FDDB", "MIT+CMU")
    for score in detector.min_score + np.array([-1, 0, 1, 3]):
        reports = [replace(report, threshold=score) for report in (fddb, mit)]
        row(
            f"{score:.1f}",
            *(f"{each.recall:.3f}, {100 * each.false_positives / len(each.images):.1f}" for each in reports),
        )


def found(detector, labelled, **options):
    return iou(labelled.boxes, detector.detect(labelled.image, **options).boxes).max(axis=1, initial=0) > 0.5


def relit(gain, offset):
    return lambda each: replace(each, image=(each.image * gain + offset).round().astype(np.uint8))


def tinted(grey, gains):
    def tint(each):
        pixels = each.image.mean(axis=2, keepdims=True) if grey else each.image
        return replace(each, image=(pixels * gains).round().astype(np.uint8))

    return tint


def rolled(degrees):
    def roll(each):
        picture = Image.fromarray(each.image)
        turned = picture.rotate(degrees, Image.Resampling.BICUBIC, expand=True)
        centres = (each.boxes[:, :2] + each.boxes[:, 2:] / 2 - np.array(picture.size) / 2) @ [1, 1j]
        centres = centres * np.exp(-1j * math.radians(degrees)) + complex(*turned.size) / 2
        sizes = each.boxes[:, 2:][:, :: -1 if degrees % 180 == 90 else 1]
        boxes = np.hstack([np.column_stack([centres.real, centres.imag]) - sizes / 2, sizes])
        return replace(each, image=np.asarray(turned), boxes=boxes)

    return roll


def cut(share):
    """Keeps the first face alone, with this share of its width beyond the image's left edge."""

    def crop(each):
        left = max(int(each.boxes[0, 0] + share * each.boxes[0, 2]), 0)
        return replace(each, image=each.image[:, left:], boxes=each.boxes[:1] - (left, 0, 0, 0))

    return crop


def filling(each):
    x, y, width, height = each.boxes[0].clip(0).round().astype(int)
    face = each.image[y : y + height, x : x + width]
    return replace(each, image=face, boxes=np.array([[0, 0, *face.shape[1::-1]]]))


def grey(labelled):
    return replace(labelled, image=read_grey(labelled.image))


def robustness(detector):
    fddb = [
        replace(each, image=cv2.imread(str(each.image), cv2.IMREAD_COLOR_RGB))
        for each in mien.read_dataset(DATA / "detection/fddb.json")
    ]
    # Only faces that are large as they stand, since turning changes a box's width.
    are_large = np.concatenate([each.boxes[:, 2] >= LARGE_FACE for each in fddb])
    # FDDB's boxes are larger than ours, but not by enough to spoil a match.
    changes = [
        ("As they are", lambda each: each, {}),
        ("A quarter of the brightness", relit(0.25, 0), {}),
        ("A quarter of the contrast", relit(0.25, 96), {}),
        ("In grey", lambda each: replace(each, image=cv2.cvtColor(each.image, cv2.COLOR_RGB2GRAY)), {}),
        ("In sepia", tinted(grey=True, gains=(1, 0.85, 0.65)), {}),
        ("Under blue light", tinted(grey=False, gains=(0.65, 0.85, 1)), {}),
        *((f"Rolled by {degrees} degrees", rolled(degrees), {}) for degrees in (20, 45, 90, 135, 180)),
        ("Rolled by 45, with that angle", rolled(45), {"angles": [45]}),
        ("Each photo's first face", cut(-1e3), {}),
        ("A quarter of it cut off", cut(0.25), {}),
        ("Filling the frame", filling, {}),
    ]
    table("Recall on FDDB at the default threshold", "Photos", "All faces", f"From {LARGE_FACE} px")
    for name, change, options in changes:
        hits = np.concatenate([found(detector, change(each), **options) for each in fddb])
        row(
            name, f"{hits.mean():.3f}", f"{hits[are_large].mean():.3f}" if len(hits) == len(are_large) else ""
        )


def whole_images(detector):
    test = list(map(grey, faces_68("test")))

    def fits(change):
        results = []
        for number, each in enumerate(test):
            faces = mien.find_faces(change(each, np.random.default_rng(number)), detector=detector)
            overlaps = iou(restyle(faces.boxes.astype(float), "wider", "300w"), each.boxes)[:, 0]
            if overlaps.max(initial=0) > 0.4:
                best = overlaps.argmax()
                results.append((point_error(faces.points[best], each.points[0]), faces.confidences[best]))
        return np.array(results).T

    table(
        "From whole images to 68 points",
        "Faces",
        "Found",
        "Error",
        "Bad fits",
        "AUC",
        "Bad below 0.5",
        "Good below 0.5",
    )
    for name, change in (("As they are", lambda each, _: each.image), ("Partly hidden", hidden)):
        errors, confidences = fits(change)
        bad, good = confidences[errors > BAD_FIT], confidences[errors <= BAD_FIT]
        quality = [
            f"{each.mean():.3f}" if len(bad) else "" for each in (good[:, None] > bad, bad < 0.5, good < 0.5)
        ]
        row(name, f"{len(errors)} of {len(test)}", f"{errors.mean():.2f}", len(bad), *quality)


def hidden(labelled, random):
    """Covers a part of the face, half its width and height, with the image's top left corner."""
    image, (x, y, width, height) = labelled.image.copy(), labelled.boxes[0].clip(0).astype(int)
    part = image[y + random.integers(height // 2) :, x + random.integers(width // 2) :][
        : height // 2, : width // 2
    ]
    part[:] = labelled.image[: part.shape[0], : part.shape[1]]
    return image


if __name__ == "__main__":
    bundled = mien.Detector.load()
    run_sections(
        {each.__name__: partial(each, bundled) for each in (speed, accuracy, robustness, whole_images)}
    )
