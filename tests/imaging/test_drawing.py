import numpy as np
import pytest

import mien
from mien.imaging.drawing import AMBER, GREEN


@pytest.mark.parametrize("shape", [(1, 1), (40, 66_000), (66_000, 1)])
def test_any_shape_of_picture(shape):
    height, width = shape
    image = np.zeros(shape, np.uint8)
    assert mien.draw(image, [[0, 0, width, height]]).getpixel((width - 1, height - 1)) == GREEN
    dotted = np.asarray(mien.draw(image, points=[[0, 0], [width - 1, height - 1]]))
    assert tuple(dotted[-1, -1]) == AMBER
    assert dotted.any(axis=2).sum() < 30


@pytest.mark.parametrize("far", [np.nan, np.inf, 1e30, -3e9])
def test_what_is_far_away_or_unknown_leaves_no_mark(far):
    image = np.zeros((20, 30), np.uint8)
    assert not np.asarray(mien.draw(image, [[far, 2, 5, 5]], [[far, 3], [4, far]])).any()


def test_a_huge_box_shows_the_edges_that_are_in_the_picture():
    marked = np.asarray(mien.draw(np.zeros((20, 30), np.uint8), [[4, 2, 1e12, 1e12]], [])).any(axis=2)
    assert marked[2, 4:].all() and marked[2:, 4].all() and marked.sum() == 26 + 17
