import numpy as np
import pytest

from mien import _engine


def test_overlaps_equal_counts_of_pixels():
    boxes = np.random.default_rng(0).integers(0, 12, (40, 4))
    masks = np.zeros((len(boxes), 24, 24), bool)
    for mask, (x, y, width, height) in zip(masks, boxes, strict=True):
        mask[y : y + height, x : x + width] = True
    first, second = masks[:15, None], masks[15:]
    shared, union = (first & second).sum(axis=(2, 3)), (first | second).sum(axis=(2, 3))
    smaller = np.minimum(first.sum(axis=(2, 3)), second.sum(axis=(1, 2)))
    np.testing.assert_array_equal(_engine.shared_areas(boxes[:15], boxes[15:]), shared)
    np.testing.assert_allclose(_engine.overlaps(boxes[:15], boxes[15:]), shared / np.maximum(union, 1))
    np.testing.assert_array_equal(_engine.are_nested(boxes[:15], boxes[15:]), shared > 0.7 * smaller)
    assert _engine.overlaps(boxes[:0], boxes).shape == (0, 40)


@pytest.mark.parametrize("points", [2, 5, 68])
def test_the_similarity_is_that_of_least_squares(points):
    source, *targets = np.random.default_rng(points).normal(50, 20, (8, points, 2)) @ [1, 1j]
    expected = np.linalg.lstsq(np.column_stack([source, np.ones(points)]), np.transpose(targets))[0].T
    np.testing.assert_allclose(_engine.fit_similarity(source, targets), expected)
    np.testing.assert_allclose(_engine.fit_similarity(source, targets[0]), expected[0])


def test_a_source_without_extent_is_only_shifted():
    np.testing.assert_allclose(_engine.fit_similarity([0.1 + 0.7j] * 3, [1, 2, 3]), [1, 1.9 - 0.7j])


def test_shapes_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="expected a source"):
        _engine.fit_similarity([1, 2], [1, 2, 3])
