"""Object detection with boosted cascades and landmarks with regression trees."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mien.detector import Classification, Detections, Detector
from mien.errors import DatasetError, ImageError, ModelError
from mien.integral import IntegralImage, integral_image
from mien.landmarker import Landmarker

if TYPE_CHECKING:
    from mien.alignment import align_faces
    from mien.batches import Outcome, find_faces_in
    from mien.dataset import Dataset, LabelledImage
    from mien.drawing import draw
    from mien.evaluation import evaluate_detector, evaluate_landmarker
    from mien.faces import Faces, TrackedFaces
    from mien.features import Features, enumerate_features
    from mien.finder import find_faces
    from mien.formats.labels import read_dataset, write_dataset
    from mien.tracking.tracker import Tracker
    from mien.training.cascades.trainer import train_detector
    from mien.training.landmarks.trainer import train_landmarker
    from mien.video.reading import Frame, read_frames

__version__ = "0.2.0"

# Loaded on first use, so that a program which only detects starts quickly.
_LAZY = {
    "align_faces": "alignment",
    "Outcome": "batches",
    "find_faces_in": "batches",
    "Faces": "faces",
    "TrackedFaces": "faces",
    "find_faces": "finder",
    "Tracker": "tracking.tracker",
    "Frame": "video.reading",
    "read_frames": "video.reading",
    "Dataset": "dataset",
    "LabelledImage": "dataset",
    "draw": "drawing",
    "evaluate_detector": "evaluation",
    "evaluate_landmarker": "evaluation",
    "Features": "features",
    "enumerate_features": "features",
    "train_detector": "training.cascades.trainer",
    "train_landmarker": "training.landmarks.trainer",
    "read_dataset": "formats.labels",
    "write_dataset": "formats.labels",
}

__all__ = [
    "Classification",
    "Dataset",
    "DatasetError",
    "Detections",
    "Detector",
    "Faces",
    "Features",
    "Frame",
    "ImageError",
    "IntegralImage",
    "LabelledImage",
    "Landmarker",
    "ModelError",
    "Outcome",
    "TrackedFaces",
    "Tracker",
    "align_faces",
    "draw",
    "enumerate_features",
    "evaluate_detector",
    "evaluate_landmarker",
    "find_faces",
    "find_faces_in",
    "integral_image",
    "read_dataset",
    "read_frames",
    "train_detector",
    "train_landmarker",
    "write_dataset",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'mien' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"mien.{_LAZY[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
