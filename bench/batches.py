"""Whole jobs: folders of large photos, starting up, memory, and what reduced decoding costs.

python bench/batches.py [SECTION...]. The memory section needs Linux, and takes some minutes.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import cv2
import dlib
import numpy as np
from PIL import Image

import mien
from common.data import DATA, DLIB_68, FRONTAL_FACE, dlib_rectangle, point_error
from common.tables import row, run_sections, table
from common.timing import MIEN, measure, milliseconds, output_of
from mien._base.workers import thread_count
from mien.finding.finder import MIN_SIZE_FOR_REDUCTION
from mien.imaging.images import read_reduced


def save_photos(folder, count, size):
    """Enlarged portraits. Noise gives them the file size, and so the decoding time, of a camera's."""
    sources = sorted((DATA / "detection/portraits").iterdir())[:count]
    noise = np.random.default_rng(0).normal(0, 4, (*size[::-1], 1)).astype(np.float32)
    paths = [Path(folder, f"{index}.jpg") for index in range(len(sources))]
    for source, path in zip(sources, paths, strict=True):
        pixels = cv2.resize(cv2.imread(str(source)), size, interpolation=cv2.INTER_CUBIC)
        cv2.imwrite(str(path), (pixels + noise).clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 90])
    return paths


@cache
def peer_models():
    cv2.setNumThreads(1)
    cascade = cv2.CascadeClassifier(str(FRONTAL_FACE))
    return cascade, dlib.shape_predictor(str(DLIB_68))


def peer_find(path, min_size):
    cascade, predictor = peer_models()
    grey = cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2GRAY)
    boxes = cascade.detectMultiScale(grey, minSize=(min_size, min_size))
    return len([predictor(grey, dlib_rectangle(box)) for box in boxes])


def peer_folder(pool, paths, min_size):
    return list(pool.map(partial(peer_find, min_size=min_size), paths))


def our_folder(threads, paths, min_size):
    return list(mien.find_faces_in(paths, min_size=min_size, threads=threads))


def run_folder(count=8):
    with tempfile.TemporaryDirectory() as folder:
        paths = save_photos(folder, count, (3000, 4000))
        megabytes = np.mean([path.stat().st_size for path in paths]) / 1e6
        title = f"12-megapixel JPEGs of {megabytes:.1f} MB, ms for each"
        table(title, "Smallest face", "Cores", "OpenCV and dlib", "find_faces_in")
        for cores in sorted({1, thread_count(None)}):
            # A process for each core is the best that the peers' loop can do. OpenCV can hang after a fork.
            with ProcessPoolExecutor(cores, get_context("spawn"), peer_models) as pool:
                peer_folder(pool, paths, 2000)
                for min_size in (80, 160, 256, 400):
                    theirs = milliseconds(partial(peer_folder, pool, paths), [min_size], 1) / len(paths)
                    ours = milliseconds(partial(our_folder, cores, paths), [min_size]) / len(paths)
                    row(min_size, cores, f"{theirs:.0f}", f"{ours:.1f} ({theirs / ours:.1f}x)")


def run_start():
    program = (
        "import numpy, time; start = time.perf_counter(); import mien; print(time.perf_counter() - start)"
    )
    importing = min(float(output_of(sys.executable, "-c", program)) for _ in range(5))
    table("Starting up, and one call", "Job", "Time")
    row("`import mien`, after NumPy", f"{1000 * importing:.0f} ms")
    with tempfile.TemporaryDirectory() as folder:
        for size in ((3000, 4000), (480, 640)):
            (path,) = save_photos(folder, 1, size)
            seconds = min(measure(*MIEN, "detect", path).seconds for _ in range(5))
            row("`mien detect` on one {}x{} JPEG".format(*size), f"{seconds:.2f} s")
        frame = np.asarray(Image.open(path))
    whole = milliseconds(partial(mien.find_faces, min_size=80, threads=1), [frame] * 100)
    row("`find_faces` on a 480x640 array, from 80 px, one thread", f"{whole:.2f} ms")
    # A single pixel leaves nothing to scan or fit, so only the cost of the calls remains.
    specks, calls = [np.zeros((1, 1), np.uint8)] * 2000, (mien.find_faces, mien.Detector.load().detect)
    whole, detecting = (milliseconds(partial(call, threads=1), specks) for call in calls)
    row("What `find_faces` adds to `Detector.detect`", f"{1000 * (whole - detecting):.1f} µs")


def run_memory(counts=(10_000, 100_000), files_in_folder=1000):
    table(
        "Peak memory of `mien detect`, MB, with a face in each file",
        "Output",
        *(f"{n:,} files" for n in counts),
    )
    with tempfile.TemporaryDirectory() as folder:
        (photo,) = save_photos(folder, 1, (120, 160))
        for count in counts:
            for index in range(count):
                link = Path(folder, str(count), str(index // files_in_folder), f"{index}.jpg")
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(photo)
        for suffix in (".jsonl", ".json", ".csv", ".xml", ".tps"):
            sources = [Path(folder, str(count)) for count in counts]
            costs = [
                measure(*MIEN, "detect", each, "-o", f"{each}{suffix}", "--min-size", 40) for each in sources
            ]
            row(suffix, *(f"{cost.megabytes:.0f}" for cost in costs))


def run_reduction(step=1):
    """The worst case: each face is enlarged to the very smallest size that allows the reduction."""
    data = mien.read_dataset(DATA / "landmarks/train_68.json")[::step]
    model = mien.Landmarker.load()
    title = f"Landmark error on {len(data)} enlarged training faces, % of the eyes' span"
    table(title, "Face width", "Reduction", "Decoded in full", "Reduced", "Cost")
    with tempfile.TemporaryDirectory() as folder:
        for factor, width in sorted(MIN_SIZE_FOR_REDUCTION.items()):
            errors = [both_errors(model, each, width, factor, Path(folder, "a.jpg")) for each in data]
            full, reduced = np.mean(errors, axis=0)
            row(width, factor, f"{full:.3f}", f"{reduced:.3f}", f"{reduced / full - 1:+.1%}")


def both_errors(model, labelled, face_width, factor, path):
    """Fit the full and the reduced decoding from the same box."""
    picture = Image.open(labelled.image).convert("RGB")
    size = np.rint(np.multiply(picture.size, face_width / labelled.boxes[0, 2])).astype(int)
    picture.resize(tuple(size), Image.Resampling.BICUBIC).save(path, quality=90)
    scale = size / picture.size
    truth, box = (labelled.points[0] + 0.5) * scale - 0.5, np.float32(labelled.boxes * np.tile(scale, 2))
    reduced = model.fit(read_reduced(path, factor, allow_grey=True).pixels, box / factor)[0]
    fits = [model.fit(path, box)[0], (reduced + 0.5) * factor - 0.5]
    return point_error(fits, truth)


SECTIONS = {"folder": run_folder, "start": run_start, "memory": run_memory, "reduction": run_reduction}

if __name__ == "__main__":
    run_sections(SECTIONS)
