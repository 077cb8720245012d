"""What the Python benchmarks share: data, peers' models, timing and tables."""

import os
import sys
import time
from pathlib import Path

import cv2

from mien import _engine

DATA = Path(os.environ.get("MIEN_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
DLIB_68 = Path("/usr/share/dlib/shape_predictor_68_face_landmarks.dat")
HAAR = Path(cv2.data.haarcascades)
LBP = Path("/usr/share/opencv4/lbpcascades")


def photos(count, size, folder="detection/scenes"):
    """Grey photos, evenly spread over a folder and resized to ``size``."""
    paths = sorted((DATA / folder).glob("*.jpg"))
    if not paths:
        raise SystemExit(f"no photos in {DATA / folder}; set MIEN_DATA")
    chosen = paths[len(paths) // count // 2 :: len(paths) // count][:count]
    return [cv2.resize(cv2.imread(str(path), 0), size, interpolation=cv2.INTER_AREA) for path in chosen]


def milliseconds(call, inputs, rounds=3):
    """Time for one input, from the fastest of some rounds over all of them."""
    best = float("inf")
    for _ in range(rounds):
        start = time.perf_counter()
        for item in inputs:
            call(item)
        best = min(best, time.perf_counter() - start)
    return 1000 * best / len(inputs)


def table(title, *headings):
    print(f"\n### {title}\n")
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def run_sections(sections):
    """Run those that the command line names, or all."""
    if unknown := set(sys.argv[1:]) - set(sections):
        sys.exit(f"unknown section {unknown.pop()}; choose from {', '.join(sections)}")
    default_target = _engine.simd_target()
    for name in sys.argv[1:] or sections:
        sections[name]()
        _engine.set_simd_target(default_target)
