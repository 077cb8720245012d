"""Object detection with boosted cascades and landmarks with regression trees."""

from mien.errors import DatasetError, ImageError, ModelError
lazy from mien.detection.detector import Classification, Detections, Detector
lazy from mien.evaluation import evaluate_detector, evaluate_landmarker
lazy from mien.faces.alignment import align_faces
lazy from mien.finding.batches import Outcome, find_faces_in
lazy from mien.finding.finder import find_faces
lazy from mien.finding.results import Faces, TrackedFaces
lazy from mien.finding.tracking.tracker import Tracker
lazy from mien.formats.dataset import Dataset, LabelledImage
lazy from mien.formats.labels import read_dataset, write_dataset
lazy from mien.imaging.drawing import draw
lazy from mien.imaging.features import Features, enumerate_features
lazy from mien.imaging.integral import IntegralImage, integral_image
lazy from mien.landmarks.landmarker import Landmarker
lazy from mien.training.cascades.trainer import train_detector
lazy from mien.training.landmarks.trainer import train_landmarker
lazy from mien.video.reading import Frame, read_frames

__version__ = "0.3.0"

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
