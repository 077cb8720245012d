"""Train the bundled face detector.

    python -m mien.models.face_recipe WIDER OUT.mien [--masked M] [--portraits P] [--backgrounds B]

WIDER labels WIDER FACE's training photos: a COCO file, whose five points tell each face's roll, or
wider_face_train_bbx_gt.txt with the downloads unpacked side by side. M labels MAFA's photos of masked faces, in any
format; faces in their backgrounds may lack a box. P labels portraits, such as FairFace's. B is a folder or a list of
photos without faces.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import mien
from mien.detection.soft import SoftCascade
from mien.evaluation.detection import without_objects
from mien.formats.labels import read_backgrounds

CARD = {
    "name": "face",
    "box_style": "wider",
    "data": "Photos of WIDER FACE (Yang, Luo, Loy and Tang 2016), with boxes by its authors and five model-labelled "
    "points; photos of masked faces from MAFA (Ge, Li, Ye and Luo 2017); portraits from FairFace (Karkkainen and Joo "
    "2021), with model-labelled boxes and points; and photos without people from PASCAL VOC 2007 (Everingham et al.)",
    "terms": "Research only: WIDER FACE is CC BY-NC-ND 4.0, MAFA states no terms, FairFace is CC BY 4.0, and VOC's "
    "photos are under Flickr's",
    "recipe": "mien.models.face_recipe",
}
SETTINGS: dict[str, Any] = {
    "window": (24, 30),
    "mirror": True,
    "roll": 14.0,
    "any_roll_from": 64.0,
    "grey_share": 0.2,
    "covered_share": 0.09,
    "scale_factor": 1.32,
    "object_pixels": (16, 18, 32),
    "context": 0.55,
    "scan_ferns": 192,
    "scan_misses": 0.25,
    "stage_ferns": (384, 1344),
    "move_ferns": 128,
    "views": 32,
    "looks": 4,
    "positives": 1_000_000,
    "negatives": 2_700_000,
    "passes": 4.0,
    "mining_effort": 20_000.0,
    "search_tests": 2048,
    "search_samples": 32_768,
    "megapixels": 4500.0,
}
PHOTOS_PER_FALSE_POSITIVE = 20
# The later stages learn from a lenient scan, but in use a stricter one and more lenient later stages find more faces
# in the same time. The rejections for small, large and turned faces rise by these multiples of the gap between the
# first two. These figures were chosen on the held-out photos.
_SCAN_TIGHTENING, _LATER_LOOSENING, _ROLL_PENALTY = (0.5, 0.5, 1.0), 0.5, 0.8
# One in so many of the masked photos, and of the backgrounds, is held out.
_MASKED_STEP, _BACKGROUND_STEP = 5, 10
# More portraits than this would outweigh the harder faces.
_MOST_PORTRAITS = 4000


class Split(NamedTuple):
    training: mien.Dataset
    backgrounds: list[Any]
    held_out: mien.Dataset
    """WIDER's photos of some kinds of event, which training sees nothing of."""
    held_out_masked: mien.Dataset
    held_out_backgrounds: list[Any]


def is_held_out(photo: mien.LabelledImage) -> bool:
    """A file's name starts with the number of its kind of event. Every third kind from the sixth is held out."""
    event = Path(str(photo.image)).name.partition("_")[0]
    if not event.isdecimal():
        raise mien.DatasetError(f"{photo.image}: expected a name as in WIDER FACE, such as 0_Parade_1.jpg")
    return int(event) >= 6 and int(event) % 3 == 0


def split(wider: Path, masked: Path | None, portraits: Path | None, backgrounds: Path | None) -> Split:
    scenes = mien.read_dataset(wider)
    covered = mien.read_dataset(masked, category="*").images if masked else ()
    others = read_backgrounds(backgrounds) if backgrounds else []
    training = [each for each in scenes if not is_held_out(each)]
    training += [_without_negatives(each) for number, each in enumerate(covered) if number % _MASKED_STEP]
    training += mien.read_dataset(portraits).images[:_MOST_PORTRAITS] if portraits else ()
    return Split(
        replace(scenes, images=tuple(_with_points(each, len(scenes.point_names)) for each in training)),
        [each for number, each in enumerate(others) if number % _BACKGROUND_STEP],
        replace(scenes, images=tuple(filter(is_held_out, scenes))),
        mien.Dataset(covered[::_MASKED_STEP], ()),
        others[::_BACKGROUND_STEP],
    )


def _without_negatives(photo: mien.LabelledImage) -> mien.LabelledImage:
    everywhere = np.array([[-1e6, -1e6, 2e6, 2e6]], np.float32)
    return mien.LabelledImage(photo.image, photo.boxes, photo.points, photo.weights, everywhere)


def _with_points(photo: mien.LabelledImage, count: int) -> mien.LabelledImage:
    """Points only tell each face's roll, so a set that has others than WIDER's can do without."""
    if photo.points.shape[1] == count:
        return photo
    points = np.full((len(photo.points), count, 2), np.nan, np.float32)
    return replace(photo, points=points, weights=np.zeros(points.shape[:2], np.float32))


def train(data: Split, **changes: Any) -> mien.Detector:
    settings = {**SETTINGS, **changes}
    return finished(
        mien.train_detector(data.training, data.backgrounds, validation=0, card=CARD, **settings), data
    )


def finished(trained: mien.Detector, data: Split) -> mien.Detector:
    """Set the thresholds for use, and name the style of the boxes, by which a face landmarker knows them."""
    cascade = SoftCascade.unpack(trained.arrays)
    assert cascade.rejections is not None
    (small, large, _), (scan, *later) = cascade.rejections, cascade.stages
    cascade = replace(
        cascade,
        rejections=cascade.rejections + np.outer(_SCAN_TIGHTENING, small - large).astype(np.int16),
        stages=(scan, *(replace(each, threshold=each.threshold - _LATER_LOOSENING) for each in later)),
    )
    arrays = {**trained.arrays, "roll_penalty": _ROLL_PENALTY, "box_style": CARD["box_style"]}
    detector = mien.Detector(cascade.pack(trained.card, arrays))
    unseen = replace(data.held_out, images=(*data.held_out, *map(without_objects, data.held_out_backgrounds)))
    threshold = mien.evaluate_detector(detector, unseen).threshold_at(
        len(unseen) // PHOTOS_PER_FALSE_POSITIVE
    )
    return detector.with_min_score(round(threshold, 1)) if np.isfinite(threshold) else detector


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wider", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--masked", type=Path)
    parser.add_argument("--portraits", type=Path)
    parser.add_argument("--backgrounds", type=Path)
    arguments = parser.parse_args()
    checkpoint = arguments.output.with_name(arguments.output.name + ".checkpoint")
    data = split(arguments.wider, arguments.masked, arguments.portraits, arguments.backgrounds)
    train(data, progress=True, checkpoint=checkpoint, resume=True).save(arguments.output)
    checkpoint.unlink()


if __name__ == "__main__":
    main()
