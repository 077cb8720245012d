import pickle

import numpy as np
import pytest

from mien.errors import DatasetError
from mien.formats.dataset import Dataset, LabelledImage


def labelled(count=1, boxes=None):
    points = np.full((count, 2, 2), 5, np.float32)
    return LabelledImage(np.zeros((30, 40), np.uint8), boxes, points, np.ones((count, 2), np.float32))


@pytest.fixture
def dataset():
    return Dataset(tuple(labelled(count) for count in range(4)), ("a", "b"))


def test_without_boxes_each_object_gets_the_whole_image():
    assert labelled(2).object_boxes().tolist() == [[0, 0, 40, 30]] * 2
    assert labelled(0).object_boxes().shape == (0, 4)
    assert labelled().object_boxes().dtype == np.float32


def test_given_boxes_are_the_object_boxes():
    assert labelled(1, np.float32([[1, 2, 3, 4]])).object_boxes().tolist() == [[1, 2, 3, 4]]


def test_an_integer_gives_an_image(dataset):
    assert dataset[1] is dataset[np.int64(1)] is list(dataset)[1]
    assert dataset[-1] is dataset.images[3]
    assert (len(dataset), dataset.object_count) == (4, 6)


@pytest.mark.parametrize(
    ("index", "expected"),
    [(slice(1, 3), [1, 2]), ([3, 0], [3, 0]), (np.array([True, False, False, True]), [0, 3]), ([], [])],
)
def test_other_indices_give_a_dataset(dataset, index, expected):
    assert [len(image.points) for image in dataset[index]] == expected
    assert dataset[index].point_names == ("a", "b")


@pytest.mark.parametrize("names", [("a",), ("a", "a"), ("a", "")])
def test_names_must_fit_the_points(names):
    with pytest.raises(DatasetError, match="point names"):
        Dataset((labelled(),), names)


def test_pickles(dataset):
    assert repr(pickle.loads(pickle.dumps(dataset))) == "<Dataset: 4 images, 6 objects, 2 points>"
