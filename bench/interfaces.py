"""Each feature through each interface, from the smallest jobs to the largest.

python bench/interfaces.py [SECTION...]. The C++ column needs the binaries in build/bench, or in $MIEN_BENCH_BINARIES.
"""

import os
import re
import tempfile
from functools import partial
from pathlib import Path

import cv2
import dlib
import numpy as np

import mien
from common.data import DATA, DLIB_68, FRONTAL_FACE, dlib_rectangle, photos
from common.tables import row, run_sections, table
from common.timing import MIEN, measure, milliseconds, on_each_target, output_of
from mien import _engine
from mien._base.model import bundled_path
from mien.compat import cv2 as mien_cv2
from mien.compat import dlib as mien_dlib
from mien.evaluation.matching import match_detections

BINARIES = Path(os.environ.get("MIEN_BENCH_BINARIES", Path(__file__).parents[1] / "build" / "bench"))
SIZES = [(64, 64), (320, 240), (640, 480), (1920, 1080), (4000, 3000), (8660, 5774)]
# OpenCV takes minutes on anything larger.
MOST_PEER_PIXELS = 12e6
LONG_MILLISECONDS = 300


def mosaic(size):
    """Photos side by side, so that a large image is as busy as a small one."""
    width, height = size
    tiles = photos(16, (640, 480))
    rows = [
        np.hstack([tiles[(5 * y + x) % 16] for x in range(-(-width // 640))])
        for y in range(-(-height // 480))
    ]
    return np.ascontiguousarray(np.vstack(rows)[:height, :width])


def timed(call, item, brief=False):
    """In milliseconds, from enough calls to be steady."""
    once = milliseconds(call, [item], 1)
    if brief and once > LONG_MILLISECONDS:
        return once
    return milliseconds(call, [item] * int(np.clip(30 / once, 1, 200)), 3 if once < LONG_MILLISECONDS else 2)


def in_cpp(program, model, image, *arguments):
    if not (BINARIES / program).exists():
        return np.nan
    output = output_of(
        "env", f"MIEN_SIMD={_engine.simd_target()}", BINARIES / program, model, image, *arguments
    )
    return float(re.search(r"([\d.]+) ms", output)[1])


def command(*arguments):
    return timed(lambda words: output_of(*MIEN, *words), arguments, brief=True)


def cells(*times):
    return [f"{time:.3g}" if time < 1000 else "" if np.isnan(time) else f"{time:,.0f}" for time in times]


def sizes(folder):
    cv2.setNumThreads(1)
    mien_cv2.setNumThreads(1)
    classic, bundled, path = mien.Detector.load(FRONTAL_FACE), mien.Detector.load(), folder / "image.pgm"
    classic.save(folder / "classic.mien")
    peer, compat = cv2.CascadeClassifier(str(FRONTAL_FACE)), mien_cv2.CascadeClassifier(FRONTAL_FACE)
    rows = {"bundled": [], "classic": []}
    for size in SIZES:
        image, name = mosaic(size), "{}x{}".format(*size)
        cv2.imwrite(str(path), image)
        theirs = timed(peer.detectMultiScale, image, brief=True) if image.size <= MOST_PEER_PIXELS else np.nan
        detect = partial(timed, partial(bundled.detect, threads=1), image, brief=True)
        times = [theirs, *on_each_target(detect), in_cpp("bench_scan", bundled_path("face"), path)]
        times += [
            timed(bundled.detect, image),
            timed(partial(mien.find_faces, threads=1), np.dstack([image] * 3), brief=True),
        ]
        rows["bundled"].append([name, *cells(*times, command("detect", path, "--threads", 1))])
        times = [
            timed(call, image, brief=True)
            for call in (partial(classic.detect, threads=1), compat.detectMultiScale)
        ]
        times += [
            in_cpp("bench_scan", folder / "classic.mien", path),
            command("detect", path, "--detector", FRONTAL_FACE, "--threads", 1),
        ]
        rows["classic"].append([name, *cells(theirs, *times)])
    headings = {
        "bundled": [
            "The bundled detector, ms",
            "Image",
            "OpenCV",
            *_engine.simd_targets(),
            "C++",
            "All cores",
            "`find_faces`, RGB",
            "`mien detect`",
        ],
        "classic": [
            "OpenCV's default cascade, ms",
            "Image",
            "OpenCV",
            "Python",
            "compat",
            "C++",
            "`mien detect`",
        ],
    }
    for kind, heading in headings.items():
        table(*heading)
        for each in rows[kind]:
            row(*each)


def crowd(count):
    """A 1920x1600 image with this many portraits on it, and their boxes as dlib draws them."""
    image, boxes = np.full((1600, 1920), 128, np.uint8), []
    for index, face in enumerate(photos(count, (76, 80), "detection/portraits") if count else []):
        top, left = index // 25 * 80, index % 25 * 76
        image[top : top + 80, left : left + 76] = face
        boxes.append((left + 16, top + 18, 44, 44))
    return image, np.reshape(boxes, (-1, 4))


def faces(folder):
    peer, compat, exact = (
        dlib.shape_predictor(str(DLIB_68)),
        mien_dlib.shape_predictor(DLIB_68),
        mien.Landmarker.load(DLIB_68),
    )
    bundled, path = mien.Landmarker.load(), folder / "image.pgm"
    table(
        "Faces in a 1920x1600 image, ms",
        "Faces",
        "dlib's fit",
        "compat",
        "Python",
        "Bundled fit",
        "`find_faces`",
        "Found",
        "`mien detect`",
    )
    for count in (0, 1, 10, 100, 500):
        image, boxes = crowd(count)
        cv2.imwrite(str(path), image)
        rectangles = [dlib_rectangle(box) for box in boxes.tolist()]
        times = [
            milliseconds(partial(each, image), rectangles) * count if count else 0 for each in (peer, compat)
        ]
        times += [timed(partial(each.fit, image, threads=1), boxes) for each in (exact, bundled)]
        times.append(timed(partial(mien.find_faces, threads=1), image))
        row(
            count,
            *cells(*times),
            len(mien.find_faces(image)),
            *cells(command("detect", path, "--threads", 1)),
        )


def chores(folder):
    table("Other work, ms", "Job", "mien", "Peer")

    def compare(name, ours, theirs, item):
        row(
            name, *cells(timed(ours, item, brief=True), timed(theirs, item, brief=True) if theirs else np.nan)
        )

    compare("Load the bundled detector", mien.Detector.load, lambda _: dlib.get_frontal_face_detector(), None)
    compare("Load the bundled landmarker", mien.Landmarker.load, None, None)
    compare("Load OpenCV's default cascade", mien.Detector.load, cv2.CascadeClassifier, str(FRONTAL_FACE))
    compare("Load dlib's 68-point model", mien.Landmarker.load, dlib.shape_predictor, str(DLIB_68))
    for name in ("detection/scenes.json", "landmarks/train_68.json", "cars/info.dat", "wings/wings.tps"):
        compare(
            f"Read {Path(name).name}, {len(mien.read_dataset(DATA / name)):,} images",
            mien.read_dataset,
            None,
            DATA / name,
        )
    scenes, shapes = (
        mien.read_dataset(DATA / name) for name in ("detection/scenes.json", "landmarks/train_68.json")
    )
    detector, random = mien.Detector.load(), np.random.default_rng(0)
    compare(
        "Evaluate the detector on 1,304 photos",
        partial(mien.evaluate_detector, detector, threads=1),
        None,
        scenes,
    )
    guesses = [
        (random.uniform(0, 300, (1000, 4)).astype(np.float32), random.random(1000, np.float32))
        for _ in scenes
    ]
    compare(
        "Match 1,000 detections in each of them",
        partial(match_detections, labels=scenes),
        None,
        guesses,
    )
    compare(
        "Evaluate the landmarker on 2,997 faces",
        partial(mien.evaluate_landmarker, mien.Landmarker.load(), threads=1),
        None,
        shapes,
    )
    compare(
        "Classify 10,000 crops",
        partial(detector.classify, threads=1),
        None,
        photos(100, (40, 50), "detection/portraits") * 100,
    )
    compare(
        "Integral image of 1920x1080",
        mien.integral_image,
        partial(cv2.integral, sdepth=cv2.CV_64F),
        mosaic((1920, 1080)),
    )
    for count in (1000, 10_000, 100_000):
        centres = random.integers((0, 0, 30, 30), (4000, 3000, 60, 31), (count // 10, 4))[:, [0, 1, 2, 2]]
        windows = (np.repeat(centres, 10, axis=0) + random.integers(-2, 3, (count, 4))).tolist()
        compare(
            f"Group {count:,} windows",
            partial(mien_cv2.groupRectangles, groupThreshold=2),
            partial(cv2.groupRectangles, groupThreshold=2),
            windows,
        )


def memory(folder):
    """Needs Linux."""
    table(
        "Peak memory of `mien detect`, bytes a pixel above that of a tiny image, decoding included",
        "Image",
        "Bundled",
        "With angles",
        "OpenCV's cascade",
    )
    options = [[], ["--angles", "0,45"], ["--detector", FRONTAL_FACE]]

    def peaks(size):
        cv2.imwrite(str(folder / "image.png"), np.dstack([mosaic(size)] * 3))
        costs = [measure(*MIEN, "detect", folder / "image.png", *each) for each in options]
        return 2**20 * np.array([cost.megabytes for cost in costs])

    tiny = peaks(SIZES[0])
    for size in SIZES[3:]:
        row("{}x{}".format(*size), *(f"{each:.1f}" for each in (peaks(size) - tiny) / np.prod(size)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run_sections({each.__name__: partial(each, Path(scratch)) for each in (sizes, faces, chores, memory)})
