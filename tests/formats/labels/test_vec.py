import struct

import numpy as np
import pytest


def vec(crops, count=2**31 - 1):
    samples = b"".join(b"\0" + crop.astype("<i2").tobytes() for crop in crops)
    return struct.pack("<iihh", count, crops[0].size, 0, 0) + samples


@pytest.mark.parametrize(("shape", "window"), [((3, 4, 4), None), ((3, 2, 8), (8, 2)), ((1, 5, 2), (2, 5))])
def test_the_length_gives_the_count(read, shape, window):
    crops = np.random.default_rng(0).integers(0, 256, shape)
    dataset = read("a.vec", vec(crops), window=window)
    np.testing.assert_array_equal([image.image for image in dataset], crops)
    assert dataset[0].boxes.tolist() == [[0, 0, shape[2], shape[1]]]


@pytest.mark.parametrize(
    ("data", "window", "cause"),
    [
        (vec(np.zeros((1, 2, 3))), None, "--window"),
        (vec(np.zeros((1, 2, 3))), (3, 3), "6 pixels, but 3x3 is 9"),
        (vec(np.zeros((1, 2, 3))), (-2, -3), "whole pixels"),
        (vec(np.zeros((2, 2, 2)))[:-1], None, "cut short"),
        (vec(np.full((1, 2, 2), 256)), None, "sample 0 has a pixel outside"),
        (struct.pack("<iii", 1, -1, 0) + b"abc", None, "not a .vec"),
        (b"", None, "no samples"),
    ],
)
def test_refusals(refusal, data, window, cause):
    assert cause in refusal("a.vec", data, window=window)


def test_oblong_samples_of_a_square_area_are_not_read_as_squares(read, refusal):
    def smooth(height, width):
        return np.random.default_rng(0).integers(0, 3, (9, height, width)).cumsum(1).cumsum(2) // 4

    assert "look like 40x10 rather than 20x20" in refusal("a.vec", vec(smooth(10, 40)))
    assert "look like 10x40" in refusal("a.vec", vec(smooth(40, 10)))
    assert read("a.vec", vec(smooth(20, 20)))[0].image.shape == (20, 20)
