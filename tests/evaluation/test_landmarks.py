from types import SimpleNamespace

import numpy as np
import pytest

import resources
from mien._base.point_names import numbered_names
from mien.errors import DatasetError
from mien.evaluation import evaluate_landmarker
from mien.evaluation.point_errors import choose_normaliser, mean_error
from mien.formats.labels import read_dataset

SHAPE = np.array([[0, 0], [0.3, 0], [0, 0.4]])
EXACT = SHAPE * 100
IMAGES = np.zeros((2, 100, 100), np.uint8)


def landmarker(names="abc"):
    """A model that puts its mean shape in each box."""
    return SimpleNamespace(
        point_names=tuple(names),
        mean_shape=SHAPE,
        fit=lambda image, boxes, threads, **options: boxes[:, None, :2] + SHAPE * boxes[:, None, 2:],
    )


def test_figures_by_hand():
    points = [EXACT + np.array([3, 4]), [[0, 1], [30, 3], [np.nan, np.nan]]]
    data = read_dataset(IMAGES, points=points)
    report = evaluate_landmarker(landmarker(), data, normaliser="pixels", failure_threshold=4)
    np.testing.assert_allclose(report.errors, [5, 2])
    np.testing.assert_allclose(report.error_per_point, [3, 4, 5])
    assert (report.mean_error, report.failure_rate, report.auc) == pytest.approx((3.5, 0.5, 0.25))
    assert report.boxes.tolist() == [[0, 0, 100, 100]] * 2


@pytest.mark.parametrize(
    ("choice", "boxes", "length"),
    [(None, None, 50), (None, [[0, 0, 100, 100]] * 2, 100), ((0, 1), None, 30), (("a", "c"), None, 40)],
)
def test_normalisers(choice, boxes, length):
    data = read_dataset(IMAGES, points=[EXACT + np.array([3, 4])] * 2, boxes=boxes)
    assert evaluate_landmarker(landmarker(), data, normaliser=choice).mean_error == pytest.approx(5 / length)


def test_weights_count_and_an_object_without_its_normaliser_is_skipped():
    normaliser = choose_normaliser((0, 1), SHAPE, "abc", has_boxes=False)
    predicted = [EXACT + np.array([[0, 0], [0, 0], [15, 0]])] * 2
    weights = np.array([[1, 1, 0.5], [1, 0, 1]])
    assert mean_error(predicted, [EXACT] * 2, weights, normaliser) == pytest.approx(15 * 0.5 / 2.5 / 30)


def test_points_are_matched_by_name():
    data = read_dataset(IMAGES, points=[EXACT[[1, 2, 0]]] * 2, point_names="bca")
    assert evaluate_landmarker(landmarker(), data).mean_error == pytest.approx(0)
    assert evaluate_landmarker(landmarker("012"), data).point_names == tuple("bca")
    with pytest.raises(DatasetError, match="lack the model's points z and have c"):
        evaluate_landmarker(landmarker("abz"), data)
    with pytest.raises(DatasetError, match="places 2 points, but the labels have 3"):
        evaluate_landmarker(landmarker("ab"), data)


@pytest.mark.parametrize(
    "options",
    [{"normaliser": "eyes"}, {"normaliser": (0, 3)}, {"normaliser": (1, "b")}, {"failure_threshold": 0}],
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        evaluate_landmarker(landmarker(), read_dataset(IMAGES, points=[EXACT] * 2), **options)


@pytest.mark.parametrize("count", [68, 194])
def test_an_outline_is_not_a_face(count):
    angles = np.linspace(0, 2 * np.pi, count)
    outline = np.column_stack([np.cos(angles), np.sin(angles)])
    assert choose_normaliser(None, outline, numbered_names(count), has_boxes=True).kind == "box"


@pytest.mark.parametrize(("name", "words"), [("test_68", "36 and 45"), ("helen_test_194", "eye centres")])
def test_a_face_is_recognised(name, words):
    data = read_dataset(resources.data(f"landmarks/{name}.json"))
    shape = np.mean([image.points[0] / image.boxes[0, 2] for image in data], axis=0)
    assert words in choose_normaliser(None, shape, data.point_names, has_boxes=True).description
