"""Time mien's trainers beside dlib's and OpenCV's: python bench/trainers.py [--threads N] SECTION...

Each trainer runs in a process of its own, from files to a saved model. The cascade sections need
opencv_createsamples and opencv_traincascade on the PATH; conda-forge's libopencv=3.4.9 has them.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import mien
from common.data import DATA
from common.frontal_faces import face_data
from common.tables import row, table
from common.timing import MIEN, measure
from mien.imaging.images import as_pixels, image_size

DLIB_TRAINER = """
import sys, dlib
options = dlib.shape_predictor_training_options()
options.num_threads = int(sys.argv[3])
dlib.train_shape_predictor(sys.argv[1], sys.argv[2], options)
"""
FOLDS = 5


def report(name, cost, peer, *cells):
    row(name, f"{cost.seconds:.1f} ({peer.seconds / cost.seconds:.0f}x)", f"{cost.megabytes:.0f}", *cells)


def train_with_mien(kind, source, model, threads, *options):
    return measure(*MIEN, "train", kind, source, "-o", model, "--threads", threads, *options)


def train_with_dlib(data, folder, threads):
    # dlib needs boxes, and gets the same whole images that we do.
    boxed = replace(data, images=tuple(replace(each, boxes=each.object_boxes()) for each in data))
    mien.write_dataset(boxed, folder / "train.xml")
    return measure(sys.executable, "-c", DLIB_TRAINER, folder / "train.xml", folder / "dlib.dat", threads)


def landmarks(folder, threads):
    source, test = DATA / "landmarks/train_68.json", mien.read_dataset(DATA / "landmarks/test_68.json")

    def error(name):
        return f"{100 * mien.evaluate_landmarker(mien.Landmarker.load(folder / name), test).mean_error:.2f}"

    table("68 points", "Trainer", "Seconds", "MB", "Test error, %")
    peer = train_with_dlib(mien.read_dataset(source), folder, threads)
    report("dlib", peer, peer, error("dlib.dat"))
    for preset in ("dlib", "default"):
        ours = train_with_mien("landmarks", source, folder / f"{preset}.mien", threads, "--preset", preset)
        report(f"mien, preset {preset}", ours, peer, error(f"{preset}.mien"))


def scaling(folder, threads):
    data = mien.read_dataset(DATA / "landmarks/train_68.json")
    table("Two levels of the preset dlib", "Faces", "Seconds", "MB")
    for copies in (1, 3, 10):
        source, model = folder / f"{copies}.json", folder / f"{copies}.mien"
        mien.write_dataset(replace(data, images=data.images * copies), source)
        cost = train_with_mien("landmarks", source, model, threads, "--preset", "dlib", "--levels", 2)
        row(len(data) * copies, f"{cost.seconds:.0f}", f"{cost.megabytes:.0f}")


def wings(folder, threads):
    data = mien.read_dataset(DATA / "wings/wings.tps")
    errors = {"dlib": [], "mien": []}
    for fold in range(FOLDS):
        held = np.arange(len(data)) % FOLDS == fold
        train_with_dlib(data[~held], folder, threads)
        models = (
            mien.Landmarker.load(folder / "dlib.dat"),
            mien.train_landmarker(data[~held], threads=threads),
        )
        for name, model in zip(errors, models, strict=True):
            errors[name] += list(mien.evaluate_landmarker(model, data[held], normaliser="pixels").errors)
    table(f"Fly wings, {FOLDS}-fold cross-validation", "Trainer", "Mean error, px", "Median", "Worst wing")
    for name, values in errors.items():
        row(name, *(f"{summary(values):.2f}" for summary in (np.mean, np.median, np.max)))


def compare_cascades(title, folder, threads, info, backgrounds, window, positives, negatives, stages, score):
    vec, listing, (width, height) = folder / "positives.vec", folder / "bg.txt", window
    listing.write_text("".join(f"{path}\n" for path in backgrounds))
    count = mien.read_dataset(info).object_count
    measure("opencv_createsamples", "-info", info, "-vec", vec, "-w", width, "-h", height, "-num", count)
    peer = measure(
        *("opencv_traincascade", "-data", folder, "-vec", vec, "-bg", listing, "-w", width, "-h", height),
        *("-numPos", positives, "-numNeg", negatives, "-numStages", stages, "-numThreads", threads),
    )
    ours = train_with_mien(
        *("detector", vec, folder / "ours.xml", threads, "--backgrounds", listing, "--preset", "opencv"),
        *("--window", f"{width}x{height}", "--positives", positives, "--negatives", negatives),
        *("--stages", stages),
    )
    table(title, "Trainer", "Seconds", "MB", "Features per stage", score.__doc__)
    for name, measured, path in (("opencv_traincascade", peer, "cascade.xml"), ("mien", ours, "ours.xml")):
        model = mien.Detector.load(folder / path)
        report(name, measured, peer, " ".join(map(str, model.arrays["stage_sizes"])), score(model))


def cars(folder, threads):
    def score(model):
        """Test recall at 6 false positives, all sizes / from 80 px"""
        reports = (
            mien.evaluate_detector(model, DATA / "cars/test.json", min_size=size) for size in (None, 80)
        )
        return " / ".join(f"{each.recall_at(6):.3f}" for each in reports)

    backgrounds = sorted((DATA / "cars/negatives").iterdir())
    compare_cascades(
        "Cars at 40x16", folder, threads, DATA / "cars/info.dat", backgrounds, (40, 16), 500, 1000, 9, score
    )


def faces(folder, threads):
    data = face_data()[0]
    lines = []
    for each in data[np.random.default_rng(0).permutation(len(data))]:
        x, y, side, _ = each.boxes[0].round().astype(int)
        if min(x, y) >= 0 and (np.array([x, y]) + side <= image_size(each.image)).all():
            lines.append(f"{os.path.relpath(each.image, folder)} 1 {x} {y} {side} {side}\n")
    (folder / "info.dat").write_text("".join(lines[:4200]))
    (folder / "unseen.dat").write_text("".join(lines[4200:6200]))
    backgrounds = sorted((DATA / "detection/backgrounds").iterdir())

    def score(model):
        """Unseen faces passed / unseen background windows passed"""
        passed = mien.evaluate_detector(model, folder / "unseen.dat", crops=True, backgrounds=unseen_windows)
        return f"{passed.recall:.3f} / {passed.false_positive_rate:.3f}"

    random, unseen_windows = np.random.default_rng(0), []
    for path in backgrounds[:200]:
        pixels = as_pixels(path)
        unseen_windows += [
            pixels[y : y + 40, x : x + 40]
            for y, x in random.integers(np.array(pixels.shape) - 39, size=(50, 2))
        ]
    info = folder / "info.dat"
    compare_cascades(
        "Faces at 24x24", folder, threads, info, backgrounds[200:], (24, 24), 4000, 4000, 2, score
    )


SECTIONS = {"landmarks": landmarks, "scaling": scaling, "wings": wings, "cars": cars, "faces": faces}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="+", choices=SECTIONS)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.sections:
        with tempfile.TemporaryDirectory() as folder:
            SECTIONS[name](Path(folder), arguments.threads)


if __name__ == "__main__":
    main()
