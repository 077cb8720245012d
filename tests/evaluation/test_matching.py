import math
from dataclasses import replace

import numpy as np
import pytest

from mien.evaluation.curves import Curve
from mien.evaluation.matching import iou, match_detections
from mien.formats.dataset import LabelledImage


def labelled(boxes, ignored=()):
    boxes, ignored = (np.array(each, np.float32).reshape(-1, 4) for each in (boxes, ignored))
    return LabelledImage(None, boxes, np.empty((len(boxes), 0, 2)), np.empty((len(boxes), 0)), ignored)


def square(x):
    return [x, 0, 10, 10]


def test_iou_equals_counted_pixels():
    boxes = np.random.default_rng(0).integers(1, 9, (12, 4))
    masks = np.zeros((12, 20, 20), bool)
    for mask, (x, y, width, height) in zip(masks, boxes, strict=True):
        mask[y : y + height, x : x + width] = True
    expected = [[(a & b).sum() / (a | b).sum() for b in masks[5:]] for a in masks[:5]]
    np.testing.assert_allclose(iou(boxes[:5], boxes[5:]), expected)
    assert iou([], boxes).shape == (0, 12)
    assert iou([0, 0, 0, 0], [0, 0, 0, 0]) == 0


def test_duplicates_ignored_regions_and_the_overlap_bound():
    labels = labelled([square(0), square(2), square(50)], ignored=[square(100), square(-3)])
    boxes = [square(100), square(1), square(0), square(2), [50, 0, 10, 5], [100, 0, 2, 2]]
    matches = match_detections([(boxes, [9, 7, 8, 6, 5, 4])], [labels])
    assert matches.scores.tolist() == [8, 7, 6, 5, 4]
    assert matches.hits.tolist() == [True, True, False, False, False]
    np.testing.assert_array_equal(matches.true_scores, [8, 7, np.nan])


def test_false_positives_rank_first_among_equals():
    found = [([square(0)], [1]), ([square(0)], [1]), ([], [])]
    matches = match_detections(found, [labelled(square(0)), labelled([]), labelled(square(0))])
    assert matches.image_indices.tolist() == [1, 0]
    assert [matches.curve.recall_at(count) for count in (0, 1, 99)] == [0, 0.5, 0.5]
    assert [matches.curve.threshold_at(count) for count in (0, 1)] == [math.inf, 1]


def test_alignment_takes_the_best_scored_neighbour():
    found, labels = [([[0, 0, 10, 25], [1, 0, 10, 10]], [1, 2])], [labelled([0, 0, 10, 25])]
    matches = match_detections(found, labels, align_boxes=True)
    assert matches.box_mapping == pytest.approx((-0.1, 0.75, 1, 2.5))
    assert matches.hits.tolist() == [True, False]
    assert match_detections(found, labels).hits.tolist() == [False, True]


def test_average_precision_by_hand():
    curve = Curve.from_scores([5, 4, 3, 2, 1], [1, 0, 1, 1, 0], object_count=4)
    assert curve.average_precision == pytest.approx((1 + 0.75 + 0.75) / 4)
    assert curve.counts_at(3) == (2, 1)
    assert Curve.from_scores([], [], 4).average_precision == 0


@pytest.mark.parametrize(
    ("found", "cause"),
    [([], "got 0 for 1"), ([([square(0)], [])], "0 scores"), ([(square(0), np.nan)], "finite")],
)
def test_bad_detections(found, cause):
    with pytest.raises(ValueError, match=cause):
        match_detections(found, [labelled([])])


def test_a_crowd_excuses_whatever_lies_half_in_it():
    region = [100, 0, 100, 50]
    labels = labelled([square(110)], ignored=[region])
    found = [([square(110), square(111), square(150), square(195), square(196)], [5, 4, 3, 2, 1])]
    assert match_detections(found, [labels]).scores.tolist() == [5, 4, 3, 2, 1]
    matches = match_detections(found, [replace(labels, crowds=labels.ignored)])
    assert (matches.scores.tolist(), matches.hits.tolist()) == ([5, 1], [True, False])
