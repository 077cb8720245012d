"""Training data for classic face cascades, with faces framed as Viola and Jones framed theirs."""

from dataclasses import replace

import numpy as np

import mien
from common.data import DATA
from mien.formats.labels import read_backgrounds

# A face's box is a square of this many eye-to-mouth distances, centred this far from the eyes to the mouth.
SIDE, CENTRE = 2.45, 0.33
MOST_ROLL, MOST_YAW = 0.2, 0.22


def upright_frontal(labelled, groups):
    """Box each near-frontal, near-upright face by its points, so that all are framed alike."""
    points = labelled.points @ np.array([1, 1j])
    right_eye, left_eye, nose, mouth = (points[:, group].mean(axis=1) for group in groups)
    eyes, across = (right_eye + left_eye) / 2, left_eye - right_eye
    side = SIDE * (abs(mouth - eyes) + abs(across)) / 2
    with np.errstate(invalid="ignore"):
        yaw = ((nose - (eyes + mouth) / 2) / across).real
        kept = (abs(np.angle(across)) < MOST_ROLL) & (abs(yaw) < MOST_YAW) & (side >= 22)
    corner = eyes + CENTRE * (mouth - eyes) + (0.5 - side / 2) * (1 + 1j)
    boxes = np.column_stack([corner.real, corner.imag, side, side])[kept].astype(np.float32)
    return replace(
        labelled, boxes=boxes, points=np.empty((len(boxes), 0, 2)), weights=np.empty((len(boxes), 0))
    )


def face_data():
    """Return the faces, and the images to find negatives in."""
    five, sixty_eight = ([0], [1], [2], [3, 4]), (range(36, 42), range(42, 48), [30], [48, 54])
    scenes = mien.read_dataset(DATA / "detection/scenes.json")
    sets = [
        (mien.read_dataset(DATA / "detection/portraits.json"), five),
        (mien.read_dataset(DATA / "landmarks/train_68.json"), sixty_eight),
        (scenes, five),
    ]
    faces = [upright_frontal(labelled, groups) for images, groups in sets for labelled in images]
    return mien.Dataset(tuple(each for each in faces if len(each.boxes)), ()), [
        *read_backgrounds(DATA / "detection/backgrounds"),
        *scenes,
    ]
