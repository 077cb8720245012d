"""Train the bundled 68-point model: python -m mien.models.face_68_recipe DATA OUT.mien

DATA is 300-W's training set: a label file with detector boxes (COCO, or the imglab XML that dlib distributes), or
the folder into which iBUG's AFW, HELEN and LFPW archives were unpacked. Folders named "testset" are left out.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import mien
from mien._base.folders import walk_files
from mien._base.model import pack
from mien.formats.labels import pts
from mien.formats.labels.draft import Draft, Options
from mien.landmarks.boxes import move_boxes
from mien.landmarks.face_box_styles import face_box_arrays
from mien.landmarks.forests import KIND

CARD = {
    "name": "face_68",
    "box_style": "300w",
    "data": "300-W training set (Sagonas, Antonakos, Tzimiropoulos, Zafeiriou and Pantic 2016), with images from AFW "
    "(Zhu and Ramanan 2012), LFPW (Belhumeur et al. 2011) and HELEN (Le, Brandt, Lin, Bourdev and Huang 2012)",
    "terms": "Research only: 300-W allows no commercial use, of trained models either",
    "recipe": "mien.models.face_68_recipe",
}
# How 300-W's detector boxes lie against the points' extent: the shift of the centre and the scale, in x and y.
_BOX_MEAN = (-0.01, -0.01, 0.97, 1.0)
_BOX_SPREAD = (0.04, 0.03, 0.08, 0.06)
_NOT_FOR_TRAINING = {"testset", "ibug"}


def _read_all_parts(folder: Path) -> mien.Dataset:
    """`read_dataset` refuses a folder with a test part, which `training_faces` leaves out by itself."""
    draft = Draft(str(folder), folder, Options())
    pts.read_files(list(walk_files(folder, [".pts"])), folder, draft)
    return draft.finish()


def training_faces(source: Path) -> mien.Dataset:
    data = _read_all_parts(source) if source.is_dir() else mien.read_dataset(source)
    data = data[[not _NOT_FOR_TRAINING & set(Path(str(each.image)).parts[-3:]) for each in data]]
    if data.has_boxes:
        return data
    # A .pts file has no box. These are for training alone, and stray as a detector's do.
    random, boxed = np.random.default_rng(0), []
    for each in data:
        extents = np.hstack([each.points.min(axis=1), np.ptp(each.points, axis=1)]).astype(np.float64)
        boxes = move_boxes(extents, random.normal(_BOX_MEAN, _BOX_SPREAD, extents.shape))
        boxed.append(replace(each, boxes=boxes.astype(np.float32)))
    return replace(data, images=tuple(boxed))


def with_box_styles(model: mien.Landmarker) -> mien.Landmarker:
    """Teach the model how face detectors draw their boxes."""
    return mien.Landmarker(pack(KIND, model.card, {**model.arrays, **face_box_arrays(CARD["box_style"])}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    faces = training_faces(arguments.data)
    model = mien.train_landmarker(
        faces,
        validation=0,
        oversampling=20,
        candidates=400,
        search_share=0.2,
        mirror=True,
        progress=True,
        card=CARD,
    )
    with_box_styles(model).save(arguments.output)


if __name__ == "__main__":
    main()
