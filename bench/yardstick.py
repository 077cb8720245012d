"""Recall against time, for a face detector and for YuNet.

python bench/yardstick.py [SECTION...]

$MIEN_LARGE is the folder of the large sets, and $MIEN_YUNET is yunet_n_dynamic.onnx; docs/benchmarks.md says where
they come from. $MIEN_DETECTOR names another detector than the bundled one. Choose settings by "validation" alone.
"""

import json
import os
from collections import defaultdict
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

import mien
from common.data import DATA
from common.tables import row, run_sections, table
from common.timing import side_by_side
from common.wider import LEVELS, Photo, Ranking, read_photos
from common.yunet import YuNet
from mien import _engine
from mien._base.workers import map_on_threads
from mien.evaluation.matching import iou
from mien.models import face_recipe

LARGE, YUNET = Path(os.environ["MIEN_LARGE"]), os.environ["MIEN_YUNET"]
DETECTOR = mien.Detector.load(os.environ.get("MIEN_DETECTOR"))
VGA, FULL_HD = (640, 480), (1920, 1080)
# YuNet's usual threshold, and one that keeps all that matters for average precision.
YUNET_SCORE, YUNET_LEAST_SCORE = 0.6, 0.05
# Where FairFace's wide crops have their face.
PORTRAIT_BOX = np.array([[146, 105, 158, 208]])
LEAST_GROUP = 100
SETTINGS = {
    "mien": {},
    "mien, `min_size=12`": {"min_size": 12},
    "mien, `min_size=32`": {"min_size": 32},
    "mien, `scale_factor=1.5`": {"scale_factor": 1.5},
}


@cache
def split():
    return face_recipe.split(LARGE / "wider_train.json", LARGE / "mafa", None, None)


def held_out_photos():
    paths = {Path(each.image).resolve() for each in split().held_out}
    return [each for each in read_photos(LARGE / "wider_train.json") if each.path.resolve() in paths]


def masked_photos():
    return [
        Photo(each.image, each.boxes, dict.fromkeys(LEVELS, np.ones(len(each.boxes), bool)))
        for each in split().held_out_masked
    ]


def read_bgr(path):
    return cv2.imread(str(path))


def resized(paths, size, count=48):
    """Photos that are wider than high, evenly spread over the list."""
    photos = [
        each
        for each in map(read_bgr, paths[:: max(len(paths) // (2 * count), 1)])
        if each.shape[1] > each.shape[0]
    ]
    return [cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in photos[:count]]


def ours(bgr, **options):
    found = DETECTOR.detect(bgr[:, :, ::-1], **{"threads": 1, **options})
    return found.boxes, found.scores


def compare(title, photos):
    masked, figures, timed = masked_photos(), {}, []

    def score(detect, threads, default_score):
        ranking, of_masked = (
            Ranking(some, map_on_threads(lambda each, _: detect(read_bgr(each.path)), some, threads))
            for some in (photos, masked)
        )
        return (
            *map(ranking.average_precision, LEVELS),
            ranking.recall(ranking.threshold()),
            of_masked.recall(default_score),
        )

    for name, options in SETTINGS.items():
        figures[name] = score(partial(ours, min_score=-np.inf, **options), None, DETECTOR.min_score)
        timed.append(partial(ours, **options))
    for name, zoom in (("YuNet-n at half size", 0.5), ("YuNet-n", 1)):
        figures[name] = score(partial(YuNet(YUNET, zoom).detect, min_score=YUNET_LEAST_SCORE), 1, YUNET_SCORE)
        timed.append(partial(YuNet(YUNET, zoom, size=VGA).detect, min_score=YUNET_SCORE))
    times = side_by_side(timed, resized([each.path for each in photos], VGA), rounds=5)
    table(title, "Detector", "Easy", "Medium", "Hard", "Recall from 24 px", "Masked", "ms for 640x480")
    for (name, own), time in zip(figures.items(), times, strict=True):
        row(name, *(f"{each:.3f}" for each in own), f"{time:.2f}")


def validation():
    compare("WIDER's training photos of the held-out events", held_out_photos())


def test():
    compare("Every second photo of WIDER's validation set", read_photos(LARGE / "wider_test.json"))


def on_target(target, bgr):
    _engine.set_simd_target(target)
    ours(bgr)


def speed():
    sets = {
        "FDDB": resized([each.image for each in mien.read_dataset(DATA / "detection/fddb.json")], VGA),
        "WIDER": resized([each.path for each in held_out_photos()], VGA),
    }
    calls = [partial(YuNet(YUNET, 0.5, each, VGA).detect, min_score=YUNET_SCORE) for each in ("f32", "bf16")]
    calls += [partial(on_target, target) for target in _engine.simd_targets()]
    table("640x480, one thread, ms", "Photos", "YuNet-n at half size, f32", "bf16", *_engine.simd_targets())
    for name, photos in sets.items():
        slow, bf16, *times = side_by_side(calls, photos, rounds=11)
        row(name, f"{slow:.2f}", f"{bf16:.2f}", *(f"{fast:.2f} ({slow / fast:.2f}x)" for fast in times))
    table("WIDER, ms", "Size", "One thread", "Two threads")
    for size in (VGA, FULL_HD):
        photos = resized([each.path for each in held_out_photos()], size, 24)
        one, two = side_by_side([partial(ours, threads=count) for count in (1, 2)], photos, rounds=11)
        row("{}x{}".format(*size), f"{one:.2f}", f"{two:.2f} ({one / two:.2f}x)")


def steadiness():
    """A face is confident if it scores 3 above the threshold. It vanishes if no box overlaps it by 0.3."""

    def mirrored(bgr):
        boxes = ours(bgr[:, ::-1].copy())[0]
        return np.column_stack([bgr.shape[1] - boxes[:, 0] - boxes[:, 2], boxes[:, 1:]])

    changes = {
        "A mirror": (mirrored, 30),
        "A shift of one pixel": (lambda bgr: ours(bgr[1:, 1:])[0] + (1, 1, 0, 0), 30),
        **{
            f"`min_size={size}`": (lambda bgr, size=size: ours(bgr, min_size=size)[0], 1.25 * size)
            for size in (30, 40, 60, 80)
        },
    }

    def vanished(photo, _threads):
        bgr = read_bgr(photo.path)
        boxes, _ = ours(bgr, min_score=DETECTOR.min_score + 3)
        return [
            iou(boxes[boxes[:, 2] >= least_width], change(bgr)).max(axis=1, initial=0) < 0.3
            for change, least_width in changes.values()
        ]

    table("Confident faces that vanish", "Change", "Faces", "Vanished")
    results = map_on_threads(vanished, held_out_photos() + masked_photos(), None)
    for name, parts in zip(changes, zip(*results, strict=True), strict=True):
        lost = np.concatenate(parts)
        row(name, len(lost), f"{lost.sum()} ({100 * lost.mean():.2f}%)")


def groups():
    images = json.loads((LARGE / "fairface_test.json").read_text())["images"]

    def is_found(image, _threads):
        return iou(ours(read_bgr(LARGE / image["file_name"]))[0], PORTRAIT_BOX).max(initial=0) > 0.3

    members = defaultdict(list)
    for image, found in zip(images, map_on_threads(is_found, images, None), strict=True):
        for kind in ("race", "gender", "age"):
            members[kind, image[kind]].append(found)
    table("FairFace", "Group", "Photos", "Found")
    for (kind, name), found in sorted(members.items()):
        if len(found) >= LEAST_GROUP:
            row(f"{kind.capitalize()}: {name}", len(found), f"{np.mean(found):.3f}")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    run_sections({each.__name__: each for each in (validation, test, speed, steadiness, groups)})
