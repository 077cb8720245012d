from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import resources
from mien.detection.detector import Detections, Detector
from mien.evaluation import CropReport, DetectionReport, evaluate_detector
from mien.formats.labels import read_dataset


class Brightness:
    """Finds one box in a corner, and scores it and crops by their first pixel."""

    min_score = 5

    def detect(self, image, *sizes, min_score, threads):
        return Detections(np.array([[0, 0, 10, 10]]), image[0, :1], np.zeros(1))

    def classify(self, crops, threads):
        return SimpleNamespace(scores=np.array([crop[0, 0] - 5.0 for crop in crops]))

    def scan_cost(self, image, *sizes):
        return SimpleNamespace(windows=2, features=int(image[0, 0]))


def flat(*values):
    return [np.full((20, 20), value, np.uint8) for value in values]


@pytest.mark.parametrize("threads", [1, 3])
def test_photos_by_hand(threads):
    data = read_dataset(flat(9, 5, 2), boxes=[[0, 0, 10, 10]] * 3)
    report = evaluate_detector(Brightness(), data, backgrounds=flat(7, 6), threads=threads)
    assert (report.precision, report.recall, report.f1) == pytest.approx((2 / 4, 2 / 3, 4 / 7))
    assert (report.recall_at(1), report.recall_at(2), report.threshold_at(2)) == (1 / 3, 1, 2)
    assert report.features_per_window == 29 / 10
    assert evaluate_detector(Brightness(), data, min_score=0).recall == 1


def test_crops_by_hand():
    data = read_dataset(flat(9, 6, 2), boxes=[[0, 0, 20, 20]] * 3)
    report = evaluate_detector(Brightness(), data, backgrounds=flat(6, 1, 1, 1))
    assert isinstance(report, CropReport)
    assert report.confusion_matrix.tolist() == [[3, 1], [1, 2]]
    assert (report.accuracy, report.false_positive_rate) == (5 / 7, 1 / 4)
    assert report.roc_auc == pytest.approx((4 + 3.5 + 3) / 12)
    assert isinstance(evaluate_detector(Brightness(), data, crops=False), DetectionReport)
    with pytest.raises(ValueError, match="--photos"):
        evaluate_detector(Brightness(), data, min_size=30)


def test_boxes_are_cut_out_as_crops():
    [image] = flat(0)
    image[3, 7] = 9
    data = read_dataset([image], boxes=[[[7, 3, 5, 5], [-2, -2, 5, 5]]])
    assert evaluate_detector(Brightness(), data, crops=True).scores.tolist() == [4, -5]
    with pytest.raises(ValueError, match="covers no pixel"):
        evaluate_detector(Brightness(), read_dataset([image], boxes=[[19.7, 0, 5, 5]]), crops=True)


def test_opencvs_cascade_on_mit_cmu():
    detector = Detector.load(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    report = evaluate_detector(detector, resources.data("detection/mit_cmu.json"), align_boxes=True)
    assert [report.recall_at(count) for count in (10, 31, 95)] == pytest.approx(
        [0.757, 0.855, 0.904], abs=0.01
    )
