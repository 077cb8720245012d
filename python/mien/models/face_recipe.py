"""Train the bundled face detector: python -m mien.models.face_recipe SCENES OUT.mien [--portraits P] [--backgrounds B]

SCENES labels photos in which every face is boxed or ignored: a COCO file, or wider_face_train_bbx_gt.txt with the
WIDER FACE downloads unpacked side by side. PORTRAITS adds faces whose surroundings are not searched for negatives.
BACKGROUNDS is a folder of photos without faces.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import mien
from mien._base.model import kind_of, pack
from mien._base.workers import map_on_threads
from mien.evaluation.detection import without_objects
from mien.formats.labels import read_backgrounds
from mien.imaging.images import as_pixels

CARD = {
    "name": "face",
    "box_style": "wider",
    "data": "Photos of WIDER FACE (Yang, Luo, Loy and Tang 2016), with boxes by its authors and five model-labelled "
    "points; web faces (Sun, Wang and Tang 2013; Zhang, Luo, Loy and Tang 2014), with five points by their authors and "
    "model-labelled boxes; and photos without people from PASCAL VOC 2007 (Everingham et al.)",
    "terms": "Research only: WIDER FACE is CC BY-NC-ND 4.0, the web faces state no terms, and VOC's photos are under "
    "Flickr's",
    "recipe": "mien.models.face_recipe",
}
SETTINGS: dict[str, Any] = {
    "window": (24, 30),
    "mirror": True,
    "roll": 12.0,
    "scan_misses": 0.07,
    "pass_share": 0.1,
    "stage_ferns": (1024, 12288),
    "move_ferns": 768,
    "looks": 4,
    "positives": 600_000,
    "negatives": 400_000,
    "mining_effort": 4000.0,
    "search_tests": 4096,
    "search_samples": 100_000,
}
HELD_OUT_SHARE = 0.15
PHOTOS_PER_FALSE_POSITIVE = 20
# The download's photos shrink until their middling face is this wide. Faces that end up too narrow are ignored.
_USUAL_WIDTH, _LEAST_WIDTH = 48, 20


class Split(NamedTuple):
    scenes: mien.Dataset
    backgrounds: list[Any]
    held_out: mien.Dataset


def split(scenes: Path, backgrounds: Path | None) -> Split:
    """Keep some of the scenes and of the backgrounds out of training."""
    random = np.random.default_rng(0)
    data = mien.read_dataset(scenes)
    data = replace(
        data, images=tuple(map_on_threads(_shrunk, data[random.permutation(len(data))].images, None))
    )
    listed = read_backgrounds(backgrounds) if backgrounds else []
    others = [listed[index] for index in random.permutation(len(listed))]
    held, held_others = (round(HELD_OUT_SHARE * len(each)) for each in (data, others))
    held_out = replace(data, images=(*data[:held], *map(without_objects, others[:held_others])))
    return Split(data[held:], others[held_others:], held_out)


def _shrunk(photo: mien.LabelledImage, _threads: int) -> mien.LabelledImage:
    boxes = photo.object_boxes()
    scale = min(1.0, _USUAL_WIDTH / float(np.median(boxes[:, 2]))) if len(boxes) else 1.0
    picture = Image.fromarray(as_pixels(photo.image)).convert("L")
    size = [max(round(side * scale), 1) for side in picture.size]
    usable = boxes[:, 2] * scale >= _LEAST_WIDTH
    return mien.LabelledImage(
        np.asarray(picture.resize((size[0], size[1]), Image.Resampling.BILINEAR)),
        boxes[usable] * scale,
        np.asarray((photo.points[usable] + 0.5) * scale - 0.5, np.float32),
        photo.weights[usable],
        np.vstack([photo.ignored, boxes[~usable]]) * scale,
    )


def train(data: Split, portraits: Path | None, **changes: Any) -> mien.Detector:
    faces = data.scenes
    if portraits:
        faces = _joined(faces, mien.read_dataset(portraits))
    detector = mien.train_detector(
        faces,
        [*data.scenes, *data.backgrounds],
        mine_labelled=False,
        validation=0,
        card=CARD,
        **{**SETTINGS, **changes},
    )
    detector = with_box_style(detector)
    report = mien.evaluate_detector(detector, data.held_out)
    threshold = report.threshold_at(len(data.held_out) // PHOTOS_PER_FALSE_POSITIVE)
    return detector.with_min_score(round(threshold, 1)) if np.isfinite(threshold) else detector


def with_box_style(detector: mien.Detector) -> mien.Detector:
    """Name the style of the detector's boxes, by which a face landmarker knows them."""
    arrays = {**detector.arrays, "box_style": CARD["box_style"]}
    return mien.Detector(pack(kind_of(detector._container), detector.card, arrays))


def _joined(first: mien.Dataset, second: mien.Dataset) -> mien.Dataset:
    """Points only tell each face's roll, so a set that has others than the first can do without."""
    if first.point_names == second.point_names:
        return replace(first, images=(*first, *second))
    bare = [
        replace(each, points=each.points[:, :0], weights=each.weights[:, :0]) for each in (*first, *second)
    ]
    return mien.Dataset(tuple(bare), ())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--portraits", type=Path)
    parser.add_argument("--backgrounds", type=Path)
    arguments = parser.parse_args()
    checkpoint = arguments.output.with_name(arguments.output.name + ".checkpoint")
    data = split(arguments.scenes, arguments.backgrounds)
    train(data, arguments.portraits, progress=True, checkpoint=checkpoint, resume=True).save(arguments.output)
    checkpoint.unlink()


if __name__ == "__main__":
    main()
