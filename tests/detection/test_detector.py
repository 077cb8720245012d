import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image

import resources
from mien import Detector, ImageError
from synthetic import (
    accepting_cascade_xml,
    cascade_xml,
    edge_cascade_xml,
    haar_feature,
    random_cascade_xml,
    texture,
    written,
)

NOISE = np.random.default_rng(0).integers(0, 256, (60, 60), np.uint8)


@pytest.fixture
def load(tmp_path):
    return lambda xml: Detector.load(written(tmp_path, xml))


@pytest.fixture
def detector(load):
    return load(random_cascade_xml(1, tilted=True, stages=7))


def rows(found):
    return np.column_stack([found.boxes, found.scores]).tolist()


def edge(side):
    return np.tile(np.repeat(np.uint8([0, 255]), side // 2), (side, 1))


def edge_in_second_stage():
    """Looks for `edge` in its second stage, where a rejection skips no window."""
    halves = haar_feature([(0, 0, 12, 12, -1), (6, 0, 6, 12, 2)])
    stages = [(0.25, [((0, -1, 0, 0), (1, 1))]), (0.25, [((0, -1, 0, 1.42), (-1, 1))])]
    return cascade_xml((12, 12), [halves], stages)


def test_every_row_is_scanned(load):
    detector = load(accepting_cascade_xml(24))
    for height in range(24, 40):
        boxes = detector.detect(NOISE[:height], max_size=24, group=False).boxes
        assert boxes.tolist() == [[x, y, 24, 24] for y in range(0, height - 23, 2) for x in range(0, 37, 2)]


def test_scores_come_from_opencvs_counts_and_sums(tmp_path, opencv_in_order):
    path = written(tmp_path, random_cascade_xml(1, stages=7))
    detector, peer = Detector.load(path), cv2.CascadeClassifier(str(path))
    # OpenCV loses no row that matters, since a flat window is never accepted.
    image = np.pad(texture(2, 150, 110), ((0, 45), (0, 0)))
    options = {"maxSize": (40, 40), "outputRejectLevels": True}

    boxes, _, sums = peer.detectMultiScale3(image, minNeighbors=0, **options)
    raw = detector.detect(image, max_size=40, group=False)
    np.testing.assert_allclose(
        sorted(rows(raw)), sorted(np.column_stack([boxes, sums + 0.30001]).tolist()), atol=1e-5
    )

    boxes, _, sums = peer.detectMultiScale3(image, minNeighbors=3, **options)
    counts = peer.detectMultiScale2(image, minNeighbors=3, maxSize=(40, 40))[1]
    expected = np.column_stack([boxes, counts + 1 - 1 / (1.30001 + sums)])
    assert len(expected) > 3
    np.testing.assert_allclose(
        sorted(rows(detector.detect(image, max_size=40))), sorted(expected.tolist()), atol=1e-4
    )


def test_min_score_cuts_one_ranked_list(detector):
    image = texture(2, 200, 150)
    everything = detector.detect(image, min_score=-np.inf)
    assert everything.scores.tolist() == sorted(everything.scores, reverse=True)
    for threshold in (None, 2.5):
        kept = (everything.scores >= (threshold or detector.min_score)).sum()
        assert 0 < kept < len(everything)
        assert rows(detector.detect(image, min_score=threshold)) == rows(everything)[:kept]


@pytest.mark.parametrize(
    ("limits", "widths"),
    [
        ((None, None), {12, 18, 27, 40}),
        ((13, 27), {18, 27}),
        ((20, 22), {20}),
        ((5, 12), {5, 8, 12}),
        ((70, 90), set()),
    ],
)
def test_size_limits_choose_the_box_widths(limits, widths, load):
    boxes = (
        load(accepting_cascade_xml(12))
        .detect(texture(0, 58, 58), *limits, scale_factor=1.5, group=False)
        .boxes
    )
    assert set(boxes[(boxes[:, :2] + boxes[:, 2:] < 58).all(axis=1), 2]) == widths
    assert (boxes[:, :2] + boxes[:, 2:] <= 58).all()


def test_a_small_minimum_enlarges_the_image(detector):
    image = texture(3, 50, 40)
    doubled = cv2.resize(image, (100, 80), interpolation=cv2.INTER_LINEAR_EXACT)
    expected = detector.detect(doubled, max_size=20, group=False)
    found = detector.detect(image, min_size=10, max_size=10, scale_factor=2, group=False)
    assert len(found) > 0
    assert (2 * found.boxes).tolist() == expected.boxes.tolist()


def test_nothing_found_has_the_right_shapes(detector):
    for image in (np.zeros((40, 40), np.uint8), NOISE[:1, :1]):
        found = detector.detect(image)
        assert (found.boxes.shape, found.scores.shape) == ((0, 4), (0,))
        assert found.boxes.dtype == found.scores.dtype == np.float32


def test_every_kind_of_image_gives_the_same(detector, tmp_path):
    rgb = texture(4, 90, 70, 3)
    expected = rows(detector.detect(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), group=False))
    Image.fromarray(rgb).save(tmp_path / "image.png")
    rgb.flags.writeable = False
    assert expected
    for image in (
        rgb,
        np.dstack([rgb, np.full_like(rgb[:, :, 0], 255)]),
        rgb / 255,
        Image.fromarray(rgb),
        tmp_path / "image.png",
    ):
        assert rows(detector.detect(image, group=False)) == expected


@pytest.mark.parametrize("name", ["frontalface_default", "eye_tree_eyeglasses"])
def test_targets_and_threads_do_not_change_results(name, on_each_target):
    detector = Detector.load(resources.haar_cascade(name))
    image = resources.data("landmarks/test/helen_296814969_3.jpg")
    expected = rows(detector.detect(image, min_size=16, threads=1, group=False))
    assert expected
    for found in on_each_target(lambda: detector.detect(image, min_size=16, threads=3, group=False)):
        assert rows(found) == expected


def test_one_detector_serves_many_threads_and_pickles(detector):
    images = [texture(seed, 120, 90) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        shared = [rows(found) for found in pool.map(detector.detect, images)]
    copy = pickle.loads(pickle.dumps(detector))
    assert any(shared)
    assert shared == [rows(copy.detect(image)) for image in images]


def test_a_hundred_megapixels(load):
    image = np.full((10_000, 10_000), 255, np.uint8)
    corners = [(0, 0), (5110, 4090), (9988, 9988)]
    for x, y in corners:
        image[y : y + 12, x : x + 12] = edge(12)
    found = load(edge_in_second_stage()).detect(image, max_size=12, group=False)
    assert found.boxes.tolist() == [[x, y, 12, 12] for x, y in corners]


def test_classify_ranks_crops_by_how_far_they_get(load):
    halves = haar_feature([(0, 0, 12, 12, -1), (6, 0, 6, 12, 2)])
    stages = [(0.25, [((0, -1, 0, threshold), (-1, 1))]) for threshold in (-1, 1)]
    detector = load(cascade_xml((12, 12), [halves], stages))
    crops = [edge(12), edge(48), edge(12).T, edge(12)[:, ::-1], np.zeros((5, 9, 3), np.uint8)]
    accepted, scores = detector.classify(crops)
    assert accepted.tolist() == [True, True, False, False, False]
    miss = 1.25 / 2.25
    np.testing.assert_allclose(scores, [0.75, 0.75, -miss, -1 - miss, -2], atol=1e-4)
    assert detector.classify([]).scores.shape == (0,)


def test_classify_agrees_with_opencv(tmp_path):
    path = written(tmp_path, random_cascade_xml(3, stages=2, nodes=2))
    crops, peer = np.array([texture(seed, 20, 20) for seed in range(250)]), cv2.CascadeClassifier(str(path))
    expected = [len(peer.detectMultiScale(crop, minNeighbors=0, scaleFactor=2)) == 1 for crop in crops]
    assert 10 < sum(expected) < 240
    assert Detector.load(path).classify(crops, threads=2).accepted.tolist() == expected


def test_scan_cost_counts_windows_and_features(load):
    detector = load(accepting_cascade_xml(12, stages=3))
    assert detector.scan_cost(NOISE, max_size=12) == (25 * 25, 3 * 25 * 25)
    assert detector.scan_cost(np.zeros_like(NOISE), max_size=12) == (25 * 25, 0)
    # Each rejection skips the next window.
    assert load(edge_cascade_xml(12)).scan_cost(NOISE, max_size=12) == (13 * 25, 13 * 25)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"min_size": 50, "max_size": 30}, "min_size 50 is above max_size 30"),
        ({"max_size": 10}, "the model's window"),
        ({"min_size": 4}, "at least 5"),
        ({"min_size": 0}, "must be positive"),
        ({"max_size": np.nan}, "must be positive"),
        ({"scale_factor": 1}, "at least 1.001"),
        ({"scale_factor": np.inf}, "got inf"),
        ({"min_score": np.nan}, "NaN"),
        ({"threads": 0}, "threads must be at least 1"),
    ],
)
def test_bad_options(options, cause, detector):
    with pytest.raises(ValueError, match=cause):
        detector.detect(NOISE, **options)


@pytest.mark.parametrize("crop", [NOISE, texture(0, 20, 20, 3), "crop.png", None])
def test_classify_refuses_a_lone_crop(crop, detector):
    with pytest.raises(ImageError, match="put one crop in a list"):
        detector.classify(crop)
