"""Scoring face detections by the rule of WIDER FACE."""

import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mien.evaluation.matching import iou

LEVELS = ("easy", "medium", "hard")
# The training photos have no levels of their own. A level holds about the faces that are over this high.
_HEIGHTS = {"easy": 50, "medium": 30, "hard": 10}
FALSE_POSITIVES_PER_PHOTO = 0.1


class Photo(NamedTuple):
    path: Path
    boxes: np.ndarray
    """Of all faces, also those that count in no level."""
    levels: dict[str, np.ndarray]
    """Which faces count in each."""


def read_photos(labels):
    """Read a COCO file whose faces may have ``levels`` and ``ignore``."""
    document, faces = json.loads(labels.read_text()), defaultdict(list)
    for face in document["annotations"]:
        faces[face["image_id"]].append(face)

    def counts(face, level):
        by_height = not face.get("ignore") and face["bbox"][3] > _HEIGHTS[level]
        return level in face["levels"] if "levels" in face else by_height

    return [
        Photo(
            labels.parent / image["file_name"],
            np.array([face["bbox"] for face in faces[image["id"]]], float).reshape(-1, 4),
            {level: np.array([counts(face, level) for face in faces[image["id"]]], bool) for level in LEVELS},
        )
        for image in document["images"]
    ]


class Ranking:
    """All detections, best first. One on a face that is outside the level, or already found, does not count."""

    def __init__(self, photos, results):
        """``results`` has the boxes and scores of each photo, best first."""
        self.photos, faces, first_face = photos, [], 0
        for photo, (boxes, _) in zip(photos, results, strict=True):
            overlaps = np.column_stack([iou(boxes, photo.boxes), np.zeros(len(boxes))])
            faces.append(np.where(overlaps.max(axis=1) >= 0.5, first_face + overlaps.argmax(axis=1), -1))
            first_face += len(photo.boxes)
        scores = np.concatenate([scores for _, scores in results])
        order = np.argsort(-scores, kind="stable")
        self.scores, self.faces = scores[order], np.concatenate(faces)[order]
        self.false_positives = np.cumsum(self.faces < 0)
        self.is_first = np.zeros(len(order), bool)
        self.is_first[np.unique(self.faces, return_index=True)[1]] = True
        self.is_first &= self.faces >= 0

    def _members(self, level):
        return np.concatenate([photo.levels[level] for photo in self.photos])

    def average_precision(self, level):
        members = self._members(level)
        is_hit = self.is_first & members[self.faces]
        hits = np.cumsum(is_hit)
        precision = hits / np.maximum(hits + self.false_positives, 1)
        return np.maximum.accumulate(precision[::-1])[::-1][is_hit].sum() / members.sum()

    def threshold(self):
        """The least score that leaves FALSE_POSITIVES_PER_PHOTO."""
        return self.scores[self.false_positives <= FALSE_POSITIVES_PER_PHOTO * len(self.photos)][-1]

    def recall(self, threshold, least_width=24):
        members = self._members("hard") & (
            np.concatenate([photo.boxes[:, 2] for photo in self.photos]) >= least_width
        )
        return (self.is_first & members[self.faces] & (self.scores >= threshold)).sum() / members.sum()
